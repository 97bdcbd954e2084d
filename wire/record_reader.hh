#pragma once

#include "base/byte_stream.hh"
#include "wire/client_protocol.hh"

#include <memory>
#include <optional>

namespace trunkline::wire {

struct Record {
    RecordHeader header{};
    Bytes body;
    /// Keeps the body where it is, for as long as the record lives.
    std::shared_ptr<const std::byte[]> memory;

    /// The whole record that lies at `start`.
    static Record at(const std::byte* start, std::shared_ptr<const std::byte[]> memory) {
        const auto header = load<RecordHeader>(start);
        return {header, {start + sizeof header, header.body_bytes}, std::move(memory)};
    }
};

/// Cuts a stream into records without copying them. Reads go into large blocks, and a block is
/// used again once no record refers to it.
class RecordReader {
public:
    /// Reads once, and says whether anything came. Take every record before reading again.
    bool read_from(ByteStream& stream);

    std::optional<Record> next();

    /// True if a record claims a size that no gateway sends. Nothing more is read then.
    bool is_broken() const;

private:
    struct Block {
        std::shared_ptr<std::byte[]> bytes;
        std::size_t capacity = 0;
    };

    /// The size of the next record, or of its header while that is incomplete.
    std::size_t wanted_bytes() const;
    void make_room();

    Block block_;
    Block spare_;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
};

} // namespace trunkline::wire
