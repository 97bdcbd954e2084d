#pragma once

#include "gateway/config/config.hh"
#include "tls/context.hh"

namespace trunkline::ctrl {

/// All that a gateway reads from PEM files. A context that no port needs is empty.
struct Credentials {
    /// By kind (own, ca or crl), the first time at which one runs out, in Unix seconds.
    using Expiries = std::vector<std::pair<std::string_view, std::int64_t>>;

    tls::Identity identity;
    tls::Trust trust;
    std::optional<tls::Context> context; // For links and native clients.
    std::optional<tls::Context> guests;  // For STOMP and OpenWire.
    std::optional<tls::Context> wsapi;
    std::optional<tls::Context> broker; // For the bridge to ActiveMQ.
    Expiries expiries;
};

/// `lasting_dir` is where wsapi's self-signed certificate is kept. Without it nothing is written.
/// Throws std::runtime_error, naming the file and the cause.
Credentials load_credentials(const Config& config, const std::string& lasting_dir = {});

inline const tls::Context* if_any(const std::optional<tls::Context>& context) {
    return context ? &*context : nullptr;
}

} // namespace trunkline::ctrl
