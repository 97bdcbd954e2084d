#pragma once

#include "base/bytes.hh"
#include "nic/reliable/counters.hh"

#include <optional>

namespace trunkline::nic::reliable {

/// The UDP payload that every path is taken to carry.
inline constexpr std::size_t datagram_bytes_base = 1200;
/// What either end may send before it has heard the other's window.
inline constexpr std::size_t window_bytes_min = 64 * kib;
/// The most that a window may be set to.
inline constexpr std::size_t window_bytes_limit = 1024 * mib;

inline constexpr std::size_t ack_ranges_max = 64;

/// Packet numbers or stream offsets, from `begin` up to but not including `end`.
struct Range {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    std::uint64_t size() const { return end - begin; }
    bool empty() const { return begin >= end; }
    bool operator==(const Range&) const = default;
};

enum class PacketType : std::uint8_t {
    numbered = 1,   // Uses up its number, and is acknowledged.
    unnumbered = 2, // Shows the next number. Losing one leaves no hole to report.
    reset = 3,      // Holds the sender's own lane id in place of frames.
};

/// Every version keeps the lane id and the type where they are; a new layout takes a new type.
struct PacketHeader {
    std::uint64_t lane_id;
    std::uint64_t number_and_type; // The type is the low byte.
};
static_assert(sizeof(PacketHeader) == 16);

enum class FrameType : std::uint8_t { data = 1, ack, challenge, response, padding };

struct FrameHeader {
    FrameType type;
    std::uint8_t reserved;
    std::uint16_t body_bytes;
};
static_assert(sizeof(FrameHeader) == 4);

/// The start of an ack frame. AckRanges follow, newest first.
struct AckFields {
    std::uint64_t offset_received; // Every stream byte below this has arrived.
    std::uint64_t offset_limit;    // Stream bytes below this may be sent.
    std::uint64_t number_end;      // One more than the highest packet number that arrived.
    std::uint32_t delay_us;        // Since that packet arrived.
    std::uint32_t reserved;
};
static_assert(sizeof(AckFields) == 32);

/// Packets that arrived, as distances back from `number_end`.
struct AckRange {
    std::uint32_t begin_back;
    std::uint32_t end_back;
};
static_assert(sizeof(AckRange) == 8);

struct Ack {
    AckFields fields;
    Bytes ranges;

    std::size_t range_count() const { return ranges.size() / sizeof(AckRange); }
    Range range(std::size_t index) const {
        const auto range = load<AckRange>(ranges.data() + index * sizeof(AckRange));
        return {fields.number_end - range.begin_back, fields.number_end - range.end_back};
    }
};

/// The receiver's lane id of a UDP payload, or nothing if it is too short.
inline std::optional<std::uint64_t> lane_id_of(Bytes datagram) {
    if (datagram.size() < sizeof(PacketHeader)) {
        return std::nullopt;
    }
    return load<std::uint64_t>(datagram.data());
}

/// A packet in someone else's memory. It holds at most one frame of each type.
struct Packet {
    std::uint64_t lane_id = 0;
    std::uint64_t number = 0;
    PacketType type{};
    std::uint64_t offset = 0;
    Bytes data;
    std::optional<Ack> ack;
    std::optional<std::uint64_t> challenge;
    std::optional<std::uint64_t> response;
    std::uint64_t reset_by = 0;

    /// Spelt out because GCC clears a defaulted one whole, with a slow `rep stos`.
    Packet() : ack(std::nullopt) {}

    /// Fills in a fresh Packet, or says what is wrong with the datagram.
    std::optional<Drop> parse(Bytes datagram);
};

/// Builds a packet in place. The caller keeps within the buffer: one of the base size takes the
/// largest ack frame and still has room for data.
class PacketWriter {
public:
    PacketWriter(MutableBytes out, std::uint64_t lane_id, PacketType type, std::uint64_t number)
        : start_(out.data()), end_(start_ + out.size()),
          next_(store(start_,
                      PacketHeader{lane_id, number << 8U | static_cast<std::uint8_t>(type)})) {}

    std::size_t size() const { return next_ - start_; }
    std::size_t data_room() const { return frame_room() - sizeof(std::uint64_t); }

    /// Returns where the caller is to put the stream's bytes.
    MutableBytes add_data(Range offsets) {
        std::byte* body = add_frame(FrameType::data, sizeof offsets.begin + offsets.size());
        return {store(body, offsets.begin), offsets.size()};
    }

    void add_ack(const AckFields& fields, std::span<const AckRange> ranges) {
        std::byte* body = add_frame(FrameType::ack, sizeof fields + ranges.size_bytes());
        store(store(body, fields), std::as_bytes(ranges));
    }

    void add_token(FrameType type, std::uint64_t token) {
        store(add_frame(type, sizeof token), token);
    }

    void add_reset(std::uint64_t own_lane_id) { next_ = store(next_, own_lane_id); }

    /// Fills the buffer, with zeros so that nothing of its last use leaks.
    void add_padding() {
        const std::size_t bytes = frame_room();
        std::memset(add_frame(FrameType::padding, bytes), 0, bytes);
    }

private:
    std::size_t frame_room() const { return end_ - next_ - sizeof(FrameHeader); }

    std::byte* add_frame(FrameType type, std::size_t body_bytes) {
        std::byte* body =
            store(next_, FrameHeader{type, 0, static_cast<std::uint16_t>(body_bytes)});
        next_ = body + body_bytes;
        return body;
    }

    std::byte* start_;
    std::byte* end_;
    std::byte* next_;
};

} // namespace trunkline::nic::reliable
