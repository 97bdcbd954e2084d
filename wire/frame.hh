#pragma once

#include "base/bytes.hh"

#include <cassert>
#include <optional>

namespace trunkline::wire {

inline constexpr std::size_t body_bytes_max = 64 * mib;
/// All that comes before the body: header, expiry, topic and properties.
inline constexpr std::size_t head_bytes_max = 32 * kib;
inline constexpr std::size_t frame_bytes_max = head_bytes_max + body_bytes_max;
inline constexpr std::uint8_t priority_max = 9;
inline constexpr std::uint8_t priority_default = 4;

/// The gateways that a traced frame passed, from its origin on, with commas.
inline constexpr std::string_view trail_property = "trunkline_trail";

/// The start of every frame. After it come the expiry (if flagged), the topic and the properties.
/// The body starts at `head_bytes`, so a later version can add fields before it.
struct FrameHeader {
    static constexpr std::uint8_t text = 1U << 0U;
    static constexpr std::uint8_t expires = 1U << 1U;
    static constexpr std::uint8_t traced = 1U << 2U;     // It arrives with `trail_property` added.
    static constexpr std::uint8_t telemetry = 1U << 3U;  // Its tier; otherwise it is bulk.
    static constexpr std::uint8_t repeatable = 1U << 4U; // Its client may send it again.

    static constexpr std::uint8_t retained = 1U << 5U; // It is kept as its topic's last value.
    // Only a gateway sets these two.
    static constexpr std::uint8_t dealt = 1U << 6U;    // Its head ends with a Deal.
    static constexpr std::uint8_t replayed = 1U << 7U; // A crash may have made it a repeat.

    std::uint32_t body_bytes;
    std::int32_t key_hash;
    std::uint16_t head_bytes;
    std::uint16_t properties_bytes;
    std::uint8_t topic_bytes;
    std::uint8_t flags;
    std::uint8_t priority;
    std::uint8_t spread; // For a frame without a key: its publisher's number, which picks a shard.

    std::size_t frame_bytes() const { return std::size_t{head_bytes} + body_bytes; }
    std::size_t topic_offset() const {
        return sizeof(FrameHeader) + ((flags & expires) != 0 ? sizeof(std::uint64_t) : 0);
    }
    bool is_consistent() const {
        return topic_bytes > 0 && topic_offset() + topic_bytes + properties_bytes <= head_bytes &&
               head_bytes <= head_bytes_max && body_bytes <= body_bytes_max &&
               priority <= priority_max;
    }
};
static_assert(sizeof(FrameHeader) == 16);

/// Every frame's topic is compared with the last one's, and a call to memcmp costs twice this.
inline bool is_same_topic(std::string_view a, std::string_view b) {
    constexpr std::size_t word = sizeof(std::uint64_t);
    if (a.size() != b.size() || a.size() < word) {
        return a == b;
    }
    const auto difference_at = [&](std::size_t offset) {
        return load<std::uint64_t>(bytes_of(a).data() + offset) ^
               load<std::uint64_t>(bytes_of(b).data() + offset);
    };
    std::uint64_t difference = difference_at(0) | difference_at(a.size() - word);
    for (std::size_t offset = word; offset + word < a.size(); offset += word) {
        difference |= difference_at(offset);
    }
    return difference == 0;
}

/// What a publisher says about a frame.
struct FrameFields {
    std::string_view topic;
    std::int32_t key_hash = 0;
    Bytes properties;
    std::uint64_t expires_at_ms = 0; // Wall clock; 0 is never.
    std::uint8_t priority = priority_default;
    bool text = false;
    bool traced = false;
    bool telemetry = false;
    std::uint8_t spread = 0;
    bool repeatable = false;
    bool retained = false;

    std::size_t head_bytes() const {
        return sizeof(FrameHeader) + (expires_at_ms != 0 ? sizeof expires_at_ms : 0) +
               topic.size() + properties.size();
    }

    /// Writes head_bytes() bytes and returns where the body goes. The caller has checked the
    /// limits. As a call it costs a small frame a tenth of its time.
    [[gnu::always_inline]] std::byte* write_head(std::byte* to, std::size_t body_bytes) const {
        const FrameHeader header{
            .body_bytes = static_cast<std::uint32_t>(body_bytes),
            .key_hash = key_hash,
            .head_bytes = static_cast<std::uint16_t>(head_bytes()),
            .properties_bytes = static_cast<std::uint16_t>(properties.size()),
            .topic_bytes = static_cast<std::uint8_t>(topic.size()),
            .flags = static_cast<std::uint8_t>((text ? FrameHeader::text : 0) |
                                               (traced ? FrameHeader::traced : 0) |
                                               (telemetry ? FrameHeader::telemetry : 0) |
                                               (repeatable ? FrameHeader::repeatable : 0) |
                                               (retained ? FrameHeader::retained : 0) |
                                               (expires_at_ms != 0 ? FrameHeader::expires : 0)),
            .priority = priority,
            .spread = spread,
        };
        assert(header.is_consistent());
        to = store(to, header);
        if (expires_at_ms != 0) {
            to = store(to, expires_at_ms);
        }
        return store(store(to, bytes_of(topic)), properties);
    }
};

/// A frame in someone else's memory. Only its head need be there, except for body().
class Frame {
public:
    /// For memory that has been through parse() before.
    explicit Frame(const std::byte* start) : start_(start), header_(load<FrameHeader>(start)) {}

    /// Nothing, unless `input` starts with a whole, consistent head.
    static std::optional<Frame> parse(Bytes input) {
        if (input.size() < sizeof(FrameHeader)) {
            return std::nullopt;
        }
        const Frame frame(input.data());
        if (!frame.header_.is_consistent() || frame.header_.head_bytes > input.size()) {
            return std::nullopt;
        }
        return frame;
    }

    /// Whether `input` starts with a whole frame that has this one's sizes, flags and topic, and so
    /// needs no parse() of its own.
    bool is_repeated_in(Bytes input) const {
        constexpr std::size_t after_key = offsetof(FrameHeader, head_bytes);
        const std::byte* const other = input.data();
        return input.size() >= size() && load<std::uint32_t>(other) == header_.body_bytes &&
               load<std::uint64_t>(other + after_key) == load<std::uint64_t>(start_ + after_key) &&
               is_same_topic(text_of({other + header_.topic_offset(), header_.topic_bytes}),
                             topic());
    }

    std::size_t size() const { return header_.frame_bytes(); }
    std::size_t head_bytes() const { return header_.head_bytes; }
    std::size_t body_bytes() const { return header_.body_bytes; }
    std::int32_t key_hash() const { return header_.key_hash; }
    /// What picks the shard that it travels on. Subscriptions to a shard go by key_hash().
    std::int32_t route_hash() const { return header_.key_hash ^ header_.spread; }
    std::uint8_t priority() const { return header_.priority; }
    std::uint8_t flags() const { return header_.flags; }
    bool is_text() const { return (header_.flags & FrameHeader::text) != 0; }
    bool is_traced() const { return (header_.flags & FrameHeader::traced) != 0; }
    bool is_telemetry() const { return (header_.flags & FrameHeader::telemetry) != 0; }
    bool is_repeatable() const { return (header_.flags & FrameHeader::repeatable) != 0; }
    bool is_retained() const { return (header_.flags & FrameHeader::retained) != 0; }
    bool is_dealt() const { return (header_.flags & FrameHeader::dealt) != 0; }
    bool is_replayed() const { return (header_.flags & FrameHeader::replayed) != 0; }
    bool can_expire() const { return (header_.flags & FrameHeader::expires) != 0; }
    std::uint64_t expires_at_ms() const {
        return can_expire() ? load<std::uint64_t>(start_ + sizeof(FrameHeader)) : 0;
    }
    Bytes head() const { return {start_, header_.head_bytes}; }
    std::string_view topic() const {
        return text_of({start_ + header_.topic_offset(), header_.topic_bytes});
    }
    Bytes properties() const {
        return {start_ + header_.topic_offset() + header_.topic_bytes, header_.properties_bytes};
    }
    Bytes body() const { return {start_ + header_.head_bytes, header_.body_bytes}; }

private:
    const std::byte* start_;
    FrameHeader header_;
};

} // namespace trunkline::wire
