#pragma once

// RFC 6455, as far as a server writes it.

#include "base/bytes.hh"
#include "base/text/fixed_string.hh"
#include "gateway/session/outbox.hh"

#include <boost/endian/conversion.hpp>

namespace trunkline::gateway::websocket {

enum class Opcode : std::uint8_t {
    continuation = 0,
    text = 1,
    binary = 2,
    close = 8,
    ping = 9,
    pong = 10,
};

inline bool is_control(Opcode opcode) {
    return opcode >= Opcode::close;
}

enum class Status : std::uint16_t {
    normal = 1000,
    going_away = 1001,
    protocol_error = 1002,
    invalid_text = 1007,
    policy_violation = 1008,
    too_big = 1009,
    try_again_later = 1013,
};

inline constexpr std::size_t control_bytes_max = 125;

/// The header of a frame that holds a whole message. wslay cannot write one apart from its payload.
class FrameHead {
public:
    FrameHead(Opcode opcode, std::uint64_t payload_bytes) {
        constexpr unsigned char is_final = 0x80;
        head_[0] = is_final | static_cast<unsigned char>(opcode);
        if (payload_bytes <= control_bytes_max) {
            head_[1] = static_cast<unsigned char>(payload_bytes);
        } else if (payload_bytes <= UINT16_MAX) {
            head_[1] = 126;
            boost::endian::store_big_u16(&head_[2], static_cast<std::uint16_t>(payload_bytes));
            size_ += sizeof(std::uint16_t);
        } else {
            head_[1] = 127;
            boost::endian::store_big_u64(&head_[2], payload_bytes);
            size_ += sizeof(std::uint64_t);
        }
    }

    Bytes bytes() const { return std::as_bytes(std::span(head_).first(size_)); }

private:
    std::array<unsigned char, 10> head_{};
    std::size_t size_ = 2;
};

/// The reason stops before anything that is not ASCII, since a cut character would be an error.
inline FixedString<control_bytes_max> close_payload(Status status, std::string_view reason) {
    const auto code = boost::endian::native_to_big(static_cast<std::uint16_t>(status));
    const auto* const end = std::ranges::find_if(reason, [](unsigned char c) { return c > '~'; });
    return {text_of(object_bytes(code)), {reason.begin(), end}};
}

/// Makes a frame of the outbox's open message.
inline void end_message(Outbox& outbox, Opcode opcode) {
    outbox.prepend(FrameHead(opcode, outbox.message_bytes()).bytes());
}

} // namespace trunkline::gateway::websocket
