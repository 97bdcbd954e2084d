#pragma once

// A segment is `segment_header` and then records. A record is a RecordHeader, claims with their
// extents, and a body of frames. Each claim gives some of those frames to one holder, or settles
// earlier ones.

#include "store/disk.hh"
#include "store/request.hh"

#include <optional>

namespace trunkline::storage {

inline constexpr std::string_view segment_header = "trunkline log 1\n";

struct RecordHeader {
    static constexpr std::string_view own_magic = "\x89TL1";

    std::array<char, 4> magic;
    /// CRC-32C of the rest of this header and the claims. It starts from the store's own random
    /// number, so that no frame's body can pass for a record.
    std::uint32_t head_checksum;
    std::uint32_t claims_bytes;
    std::uint32_t body_bytes;
    std::uint32_t body_checksum;
    std::uint32_t reserved;
    std::uint64_t written_ms; // On the wall clock.
};
static_assert(sizeof(RecordHeader) == 32);

struct ClaimHeader {
    enum class Kind : std::uint8_t {
        frames,
        gap,        // Its extent is no frame.
        settlement, // It has none.
    };

    std::uint64_t holder; // Its serial, which unlike its id is never used again.
    std::uint64_t first;
    std::uint32_t count;
    std::uint32_t extents;
    Kind kind;
    std::array<std::uint8_t, 7> reserved{};
    Note note;
};
static_assert(sizeof(ClaimHeader) == 72);

struct Claim : ClaimHeader {
    std::vector<Extent> places; // In the body.

    std::uint64_t end() const { return first + count; }
    /// With its share of the overhead.
    std::uint64_t bytes() const;
};

struct Record {
    RecordHeader header;
    std::vector<Claim> claims;
    std::uint64_t offset;

    std::uint64_t body_offset() const { return offset + sizeof header + header.claims_bytes; }
    std::uint64_t end() const { return body_offset() + header.body_bytes; }
};

void append_record(std::vector<std::byte>& to, std::uint32_t salt, std::uint64_t now_ms,
                   std::span<const Claim> claims, std::span<const Bytes> body);

/// Goes through a segment's records, whatever has become of its bytes.
class RecordReader {
public:
    RecordReader(File& file, std::uint32_t salt, std::uint64_t offset, std::uint64_t end)
        : file_(file), salt_(salt), offset_(offset), end_(end) {}

    /// The next whose head is sound and whose body is all there.
    std::optional<Record> next();
    /// Nothing if it is damaged. It lasts until the next call.
    std::optional<Bytes> body_of(const Record& record);

    /// Where it first had to skip something.
    std::optional<std::uint64_t> damaged_at() const { return damaged_at_; }

private:
    Bytes fetch(std::uint64_t offset, std::size_t size);
    std::optional<Record> parse();
    void note_damage(std::uint64_t offset) { damaged_at_ = damaged_at_.value_or(offset); }

    File& file_;
    std::uint32_t salt_;
    std::uint64_t offset_;
    std::uint64_t end_;
    std::optional<std::uint64_t> damaged_at_;
    std::vector<std::byte> window_;
    std::uint64_t window_offset_ = 0;
};

} // namespace trunkline::storage
