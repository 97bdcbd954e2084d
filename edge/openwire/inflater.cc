#include "edge/openwire/inflater.hh"

#include <zlib.h>

namespace trunkline::edge::openwire {
namespace {

constexpr std::size_t piece_bytes = 16 * kib;
/// zconf.h gives inflate 32 KiB for its window and about 7 KiB for the rest, each taken once.
constexpr std::size_t zlib_bytes = 48 * kib;

} // namespace

Inflater::Inflater()
    : memory_(piece_bytes + zlib_bytes), zlib_memory_(memory_.data() + piece_bytes, zlib_bytes),
      stream_(std::make_unique<z_stream>()) {
    stream_->opaque = &zlib_memory_;
    stream_->zalloc = [](void* memory, uInt count, uInt size) {
        return static_cast<std::pmr::monotonic_buffer_resource*>(memory)->allocate(
            std::size_t{count} * size);
    };
    stream_->zfree = [](void*, void*) {};
    if (inflateInit(stream_.get()) != Z_OK) {
        throw std::bad_alloc();
    }
}

Inflater::~Inflater() = default;

void Inflater::begin(Body compressed) {
    inflateReset(stream_.get());
    compressed_ = compressed;
    is_done_ = is_damaged_ = false;
}

Bytes Inflater::next() {
    const MutableBytes input = compressed_.part();
    stream_->next_in = reinterpret_cast<Bytef*>(input.data());
    stream_->avail_in = input.size();
    stream_->next_out = reinterpret_cast<Bytef*>(memory_.data());
    stream_->avail_out = piece_bytes;
    const int result = inflate(stream_.get(), Z_NO_FLUSH);
    compressed_.advance(input.size() - stream_->avail_in);
    is_done_ = result != Z_OK;
    is_damaged_ = is_done_ && result != Z_STREAM_END;
    return {memory_.data(), piece_bytes - stream_->avail_out};
}

} // namespace trunkline::edge::openwire
