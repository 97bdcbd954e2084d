#pragma once

#include "base/memory/mapping.hh"
#include "gateway/session/body.hh"

#include <memory>
#include <memory_resource>
#include <optional>

struct z_stream_s;

namespace trunkline::gateway::openwire {

/// Undoes a client's `useCompression`, a piece at a time and in memory of its own.
class Inflater {
public:
    Inflater();
    ~Inflater();

    /// It leaves out the first `skipped_bytes`, and what is past `size`.
    void begin(Body compressed, std::size_t skipped_bytes, std::optional<std::size_t> size);

    /// It lasts until the next call. It may be empty before the end.
    Bytes next();
    bool is_done() const { return is_done_; }
    bool is_damaged() const { return is_damaged_; }

private:
    Mapping memory_;
    std::pmr::monotonic_buffer_resource zlib_memory_;
    std::unique_ptr<z_stream_s> stream_;
    Body compressed_;
    std::size_t bytes_to_skip_ = 0;
    std::optional<std::size_t> bytes_due_;
    bool is_done_ = true;
    bool is_damaged_ = false;
};

} // namespace trunkline::gateway::openwire
