#include "wire/record_reader.hh"

#include <algorithm>

namespace trunkline::wire {
namespace {

constexpr std::size_t block_bytes_min = mib;

} // namespace

bool RecordReader::read_from(ByteStream& stream) {
    if (is_broken()) {
        return false;
    }
    make_room();
    const std::size_t stop = reads_ahead_ ? block_.capacity : begin_ + wanted_bytes();
    const std::size_t count = stream.read({block_.bytes.get() + end_, stop - end_});
    end_ += count;
    return count > 0;
}

std::optional<Record> RecordReader::next() {
    const std::size_t size = wanted_bytes();
    if (end_ - begin_ < size) {
        return std::nullopt;
    }
    const std::byte* start = block_.bytes.get() + begin_;
    begin_ += size;
    return Record::at(start, block_.bytes);
}

bool RecordReader::is_broken() const {
    return wanted_bytes() > sizeof(RecordHeader) + body_bytes_max_;
}

void RecordReader::make_room() {
    const std::size_t wanted = wanted_bytes();
    const std::size_t held = end_ - begin_;
    // Starting over whenever that is free keeps the reads in memory that is cached.
    const bool can_start_over = held == 0 && block_.bytes.use_count() == 1;
    if (begin_ + wanted <= block_.capacity && !can_start_over) {
        return;
    }
    const std::size_t capacity =
        std::bit_ceil(std::max(wanted, reads_ahead_ ? block_bytes_min : kib));
    const auto suits = [&](const Block& block) {
        return block.capacity == capacity && block.bytes.use_count() == 1;
    };
    const std::byte* partial = block_.bytes.get() + begin_;
    if (!suits(block_)) {
        if (!suits(spare_)) {
            spare_ = {std::make_shared_for_overwrite<std::byte[]>(capacity), capacity};
        }
        std::swap(block_, spare_);
    }
    if (held > 0) {
        std::memmove(block_.bytes.get(), partial, held);
    }
    begin_ = 0;
    end_ = held;
    if (!reads_ahead_) {
        spare_ = {}; // Large records are rare there, and connections are many.
    }
}

} // namespace trunkline::wire
