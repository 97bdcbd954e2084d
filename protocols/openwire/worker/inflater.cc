#include "protocols/openwire/worker/inflater.hh"

#include <zlib.h>

namespace trunkline::gateway::openwire {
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

void Inflater::begin(Body compressed, std::size_t skipped_bytes, std::optional<std::size_t> size) {
    inflateReset(stream_.get());
    compressed_ = compressed;
    bytes_to_skip_ = skipped_bytes;
    bytes_due_ = size;
    is_done_ = is_damaged_ = false;
}

Bytes Inflater::next() {
    const MutableBytes input =
        compressed_.part().first(std::min(compressed_.part().size(), piece_bytes));
    const std::size_t room = std::min(piece_bytes, bytes_due_.value_or(piece_bytes));
    stream_->next_in = reinterpret_cast<Bytef*>(input.data());
    stream_->avail_in = input.size();
    stream_->next_out = reinterpret_cast<Bytef*>(memory_.data());
    stream_->avail_out = room;
    const int result = inflate(stream_.get(), Z_NO_FLUSH);
    compressed_.advance(input.size() - stream_->avail_in);
    const Bytes made(memory_.data(), room - stream_->avail_out);
    if (bytes_due_) {
        *bytes_due_ -= made.size();
    }
    const bool is_whole = bytes_due_ ? bytes_due_ == 0U : result == Z_STREAM_END;
    is_done_ = is_whole || result != Z_OK;
    is_damaged_ = is_done_ && (!is_whole || result == Z_DATA_ERROR);
    const std::size_t skipped = std::min(bytes_to_skip_, made.size());
    bytes_to_skip_ -= skipped;
    return made.subspan(skipped);
}

} // namespace trunkline::gateway::openwire
