#include "dataplane/forward/compressor.hh"

#include "wire/bundle.hh"

#define ZSTD_STATIC_LINKING_ONLY // For contexts that never allocate.
#include <zstd.h>

namespace trunkline::dataplane {
namespace {

constexpr int zstd_level = 3;
constexpr std::size_t compressible_bytes_min = 64;

} // namespace

Compressor::Compressor()
    : output_(wire::payload_bytes_max), compressing_memory_(ZSTD_estimateCCtxSize(zstd_level)),
      expanding_memory_(ZSTD_estimateDCtxSize()),
      compressing_(ZSTD_initStaticCCtx(compressing_memory_.data(), compressing_memory_.size())),
      expanding_(ZSTD_initStaticDCtx(expanding_memory_.data(), expanding_memory_.size())) {}

std::size_t Compressor::memory_bytes() const {
    return output_.size() + compressing_memory_.size() + expanding_memory_.size();
}

Bytes Compressor::compress(Bytes payload) {
    if (payload.size() < compressible_bytes_min) {
        return {};
    }
    // It fails if the result does not fit.
    const std::size_t size =
        ZSTD_compressCCtx(compressing_, output_.data(), payload.size() - payload.size() / 32,
                          payload.data(), payload.size(), zstd_level);
    return ZSTD_isError(size) != 0 ? Bytes{} : Bytes(output_.data(), size);
}

std::optional<std::size_t> Compressor::expanded_size(Bytes compressed) {
    // One frame, and none in a format from before zstd 0.8, for which it would allocate.
    const std::size_t size = ByteReader(compressed).read<std::uint32_t>() == ZSTD_MAGICNUMBER &&
                                     ZSTD_findFrameCompressedSize(
                                         compressed.data(), compressed.size()) == compressed.size()
                                 ? ZSTD_getFrameContentSize(compressed.data(), compressed.size())
                                 : 0;
    return size > 0 && size <= wire::payload_bytes_max ? std::optional(size) : std::nullopt;
}

bool Compressor::expand(Bytes compressed, MutableBytes to) {
    return ZSTD_decompressDCtx(expanding_, to.data(), to.size(), compressed.data(),
                               compressed.size()) == to.size();
}

} // namespace trunkline::dataplane
