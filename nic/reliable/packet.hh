#pragma once

#include "base/bytes.hh"
#include "cipher/aead.hh"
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

/// The first two take their numbers from one series, and are acknowledged. The others have a series
/// of their own, so losing one leaves no hole to report.
enum class PacketType : std::uint8_t {
    data = 4,   // The body is bytes of the stream.
    ping = 5,   // The body is frames.
    signal = 6, // The body is frames.
    reset = 7,  // It has no body.
};

inline bool is_acknowledged(PacketType type) {
    return type <= PacketType::ping;
}

/// A packet is this header in the clear, a sealed body, and a tag that covers both. Every version
/// keeps the lane id and the type where they are; a new layout takes a new type.
struct PacketHeader {
    static constexpr std::size_t bytes_min = 16;

    std::uint64_t lane_id;
    /// From the low end: six bits of type, two of key phase, and the number. It makes the nonce.
    std::uint64_t serial;
    /// Only in a data packet. It is in the clear so that the body can be opened where it belongs.
    std::uint64_t offset;

    static std::uint64_t serial_of(PacketType type, std::uint64_t epoch, std::uint64_t number) {
        return number << 8U | (epoch & 3U) << 6U | static_cast<std::uint8_t>(type);
    }
    static constexpr std::size_t bytes_of(PacketType type) {
        return type == PacketType::data ? sizeof(PacketHeader) : bytes_min;
    }

    PacketType type() const { return static_cast<PacketType>(serial & 0x3fU); }
    unsigned phase() const { return serial >> 6U & 3U; }
    std::uint64_t number() const { return serial >> 8U; }
    Bytes bytes() const { return object_bytes(*this).first(bytes_of(type())); }
};
static_assert(sizeof(PacketHeader) == 24);

/// What a packet takes beside its body.
constexpr std::size_t overhead_of(PacketType type) {
    return PacketHeader::bytes_of(type) + cipher::tag_bytes;
}

enum class FrameType : std::uint8_t { ack = 2, challenge, response, padding };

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
    std::uint32_t key_epoch;       // The newest under which a packet arrived.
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
    if (datagram.size() < PacketHeader::bytes_min) {
        return std::nullopt;
    }
    return load<std::uint64_t>(datagram.data());
}

/// A packet in someone else's memory. Nothing in it can be trusted until it has been opened.
struct SealedPacket {
    PacketHeader header{};
    Bytes body; // The tag follows it.

    /// Fills in a fresh one, or says what is wrong with the datagram.
    std::optional<Drop> parse(Bytes datagram);
};

/// The opened body of a ping or a signal. It holds at most one frame of each type.
struct Frames {
    std::optional<Ack> ack;
    std::optional<std::uint64_t> challenge;
    std::optional<std::uint64_t> response;

    /// Spelt out because GCC clears a defaulted one whole, with a slow `rep stos`.
    Frames() : ack(std::nullopt) {}

    /// Fills in a fresh one, or says what is wrong with the body.
    std::optional<Drop> parse(Bytes body);
};

/// The caller keeps within the buffer. A packet of the base size takes the largest ack frame.
class FrameWriter {
public:
    explicit FrameWriter(MutableBytes out) : start_(out.data()), next_(start_) {}

    Bytes bytes() const { return {start_, next_}; }

    void add_ack(const AckFields& fields, std::span<const AckRange> ranges) {
        std::byte* body = add_frame(FrameType::ack, sizeof fields + ranges.size_bytes());
        store(store(body, fields), std::as_bytes(ranges));
    }

    void add_token(FrameType type, std::uint64_t token) {
        store(add_frame(type, sizeof token), token);
    }

    /// Makes the body this long, with zeros so that nothing of the buffer's last use leaks.
    void pad_to(std::size_t size) {
        const std::size_t zeros = size - bytes().size() - sizeof(FrameHeader);
        std::memset(add_frame(FrameType::padding, zeros), 0, zeros);
    }

private:
    std::byte* add_frame(FrameType type, std::size_t body_bytes) {
        std::byte* body =
            store(next_, FrameHeader{type, 0, static_cast<std::uint16_t>(body_bytes)});
        next_ = body + body_bytes;
        return body;
    }

    std::byte* start_;
    std::byte* next_;
};

} // namespace trunkline::nic::reliable
