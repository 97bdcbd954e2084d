#pragma once

// Why a session failed, in an operator's words. The texts are static, so a worker may ask.

#include <string_view>

namespace trunkline::tls {

inline constexpr std::string_view not_a_gateway = "the peer's certificate is not a gateway's";
inline constexpr std::string_view certificate_revoked =
    "the peer's certificate, or its CA's, has been revoked";

inline constexpr std::string_view not_tls = "what the peer sent is not TLS";
inline constexpr std::string_view record_damaged = "a TLS record was damaged on its way here";

/// For an X509_V_ERR code from checking the peer's chain.
std::string_view explain_certificate_error(int code);

/// For a code from OpenSSL's error queue.
std::string_view explain_protocol_error(unsigned long code);

/// For the code of an alert that the peer sent.
std::string_view explain_alert(int code);

} // namespace trunkline::tls
