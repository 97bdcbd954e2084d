#pragma once

#include "base/memory/buffer_pool.hh"
#include "base/memory/mapping.hh"

#include <optional>

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace trunkline::dataplane {

/// Compresses the payloads of one lane with zstd, in memory that it reserves at the start.
///
/// Each payload stands alone, so no tenant's sizes tell anything of another's bytes.
class Compressor {
public:
    Compressor();

    std::size_t memory_bytes() const;

    /// Empty if that gains too little. The result lasts until the next call.
    Bytes compress(Bytes payload);

    /// Nothing if it is malformed or too large.
    static std::optional<std::size_t> expanded_size(Bytes compressed);
    /// `to` has expanded_size() bytes. False if it is malformed.
    bool expand(Bytes compressed, MutableBytes to);

private:
    Mapping output_;
    Mapping compressing_memory_;
    Mapping expanding_memory_;
    ZSTD_CCtx_s* compressing_;
    ZSTD_DCtx_s* expanding_;
};

} // namespace trunkline::dataplane
