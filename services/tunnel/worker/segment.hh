#pragma once

// What the two ends of a tunnelled connection send each other, as the bodies of bulk frames.

#include "base/bytes.hh"

#include <optional>

namespace trunkline::gateway::tunnel {

/// The tenant of tunnels' frames and calls. No client can have or name it, for it holds a space.
inline constexpr std::string_view flow_tenant = "trunkline tunnels";

/// What each end may send before it is granted more, and never has to give back.
inline constexpr std::size_t window_bytes_min = 16 * kib;
inline constexpr std::size_t segment_bytes_max = 256 * kib;

struct SegmentHeader {
    static constexpr std::uint8_t fin = 1U << 0U; // No data follows this segment's.
    static constexpr std::uint8_t reset = 1U << 1U;
    static constexpr std::uint8_t starved = 1U << 2U; // Its data used the last of the credit.
    /// Its sender's socket has delivered all, with the close, or has long delivered nothing.
    static constexpr std::uint8_t settled = 1U << 3U;

    std::uint64_t connection; // As the receiving gateway numbers them.
    std::uint32_t number;     // Counts the segments of one direction.
    std::uint32_t data_bytes;
    std::uint32_t granted;  // More credit for the receiver of this segment.
    std::uint32_t returned; // Credit that its sender gives up.
    std::uint16_t header_bytes = sizeof(SegmentHeader); // A later version can add fields.
    std::uint8_t flags;
    std::uint8_t reserved[5];

    bool has(std::uint8_t flag) const { return (flags & flag) != 0; }
};
static_assert(sizeof(SegmentHeader) == 32);

struct Segment {
    SegmentHeader header;
    Bytes data;

    /// Bytes after the data are padding.
    static std::optional<Segment> parse(Bytes body) {
        const auto header = ByteReader(body).read<SegmentHeader>();
        ByteReader reader(body);
        reader.take(header.header_bytes);
        const Segment segment{header, reader.take(header.data_bytes)};
        return reader.ok() && header.header_bytes >= sizeof header ? std::optional(segment)
                                                                   : std::nullopt;
    }
};

} // namespace trunkline::gateway::tunnel
