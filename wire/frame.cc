#include "wire/frame.hh"

#include <cassert>

namespace trunkline::wire {

std::byte* FrameFields::write_head(std::byte* to, std::size_t body_bytes) const {
    const FrameHeader header{
        .body_bytes = static_cast<std::uint32_t>(body_bytes),
        .key_hash = key_hash,
        .head_bytes = static_cast<std::uint16_t>(head_bytes()),
        .properties_bytes = static_cast<std::uint16_t>(properties.size()),
        .topic_bytes = static_cast<std::uint8_t>(topic.size()),
        .flags = static_cast<std::uint8_t>((text ? FrameHeader::text : 0) |
                                           (traced ? FrameHeader::traced : 0) |
                                           (telemetry ? FrameHeader::telemetry : 0) |
                                           (expires_at_ms != 0 ? FrameHeader::expires : 0)),
        .priority = priority,
    };
    assert(header.is_consistent());
    to = store(to, header);
    if (expires_at_ms != 0) {
        to = store(to, expires_at_ms);
    }
    return store(store(to, bytes_of(topic)), properties);
}

} // namespace trunkline::wire
