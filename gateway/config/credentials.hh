#pragma once

#include "gateway/config/config.hh"
#include "tls/context.hh"

namespace trunkline::gateway {

/// All that a gateway reads from PEM files. A context that no port needs is empty.
struct Credentials {
    /// By kind (own, ca or crl), the first time at which one runs out, in Unix seconds.
    using Expiries = std::map<std::string_view, std::int64_t>;

    tls::Identity identity;
    tls::Trust trust;
    std::optional<tls::Context> context; // For links, and clients that must show a certificate.
    std::map<std::string_view, tls::Context> by_module; // Under names of their choice.
    Expiries expiries;

    /// Null if there is none. A reload ends what find() points to, so do not keep it.
    const tls::Context* own() const { return context ? &*context : nullptr; }
    const tls::Context* find(std::string_view name) const {
        return by_module.contains(name) ? &by_module.at(name) : nullptr;
    }

    /// Why peers with the same CAs and lists would refuse the gateway today, or nothing.
    std::string own_fault(const Config& config) const;

    /// An empty path is skipped.
    void note_expiry(std::string_view kind, const std::string& path);
};

/// `lasting_dir` is where a module may keep a certificate that it makes. Without it nothing is
/// written. Throws std::runtime_error, naming the file and the cause.
Credentials load_credentials(const Config& config, const std::string& lasting_dir = {});

} // namespace trunkline::gateway
