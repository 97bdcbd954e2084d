#pragma once

#include "base/byte_stream.hh"
#include "wire/client_protocol.hh"
#include "wire/frame.hh"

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

/// Cuts a stream into records without copying them. Reads go into blocks, and a block is used again
/// once no record refers to it.
class RecordReader {
public:
    /// For all that a gateway sends a client, in large reads.
    RecordReader() = default;

    /// It never reads past the record that it is on, so another reader can take over between two.
    explicit RecordReader(std::size_t bytes_max)
        : body_bytes_max_(bytes_max), reads_ahead_(false) {}

    /// Reads once, and says whether anything came. Take every record before reading again.
    bool read_from(ByteStream& stream);

    std::optional<Record> next();

    /// True if a record claims a size past the limit. Nothing more is read then.
    bool is_broken() const;

private:
    struct Block {
        std::shared_ptr<std::byte[]> bytes;
        std::size_t capacity = 0;
    };

    std::size_t wanted_bytes() const {
        return RecordHeader::wanted_bytes({block_.bytes.get() + begin_, end_ - begin_});
    }
    void make_room();

    std::size_t body_bytes_max_ = frame_bytes_max;
    bool reads_ahead_ = true;
    Block block_;
    Block spare_;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
};

} // namespace trunkline::wire
