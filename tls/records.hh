#pragma once

// TLS 1.3's records (RFC 8446, section 5), as both directions see them.

#include "cipher/aead.hh"

namespace trunkline::tls {

inline constexpr std::size_t record_bytes = 16 * kib; // Of plaintext, at most.
inline constexpr std::size_t record_header_bytes = 5;
/// The header, the content type and the tag.
inline constexpr std::size_t sealing_bytes = record_header_bytes + 1 + cipher::tag_bytes;

enum class Content : std::uint8_t { alert = 21, handshake = 22, data = 23 };
enum class HandshakeType : std::uint8_t { new_session_ticket = 4, key_update = 24 };

enum class Alert : std::uint8_t {
    close_notify = 0,
    unexpected_message = 10,
    bad_record_mac = 20,
    record_overflow = 22,
    illegal_parameter = 47,
    decode_error = 50,
    user_canceled = 90,
};

enum class Role : std::uint8_t { dialler, acceptor };

} // namespace trunkline::tls
