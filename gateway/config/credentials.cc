#include "gateway/config/credentials.hh"

#include "gateway/module.hh"

namespace trunkline::gateway {
namespace {

void require_match(std::string_view key, const std::string& configured,
                   const std::string& certified) {
    if (!configured.empty() && configured != certified) {
        throw std::runtime_error(
            std::string(key) + " is " + configured + ", but tls_cert says " + certified +
            ". Peers go by the certificate: leave the key out, or issue another");
    }
}

Credentials own_credentials(const Config& config) {
    if (config.tls_cert.empty()) {
        return {{config.regionname.empty() ? "local" : config.regionname,
                 config.agentname.empty() ? "gateway" : config.agentname,
                 std::string(tls::default_tenant), true}};
    }
    const tls::Files files{config.tls_ca, config.tls_cert, config.tls_key};
    Credentials own{.trust = tls::Trust(files, config.tls_crl)};
    own.identity = own.context.emplace(files, tls::Peers::members, own.trust).identity();
    if (!own.identity.is_gateway) {
        throw std::runtime_error(config.tls_cert +
                                 " is a client's certificate; a gateway needs one from "
                                 "`trunkline cert issue --gateway`");
    }
    require_match("regionname", config.regionname, own.identity.region);
    require_match("agentname", config.agentname, own.identity.agent);
    return own;
}

} // namespace

std::string Credentials::own_fault(const Config& config) const {
    const std::string fault(context ? context->own_fault() : "");
    return fault.empty() ? fault
                         : "peers that trust " + config.tls_ca + " would refuse " +
                               config.tls_cert + ": " + fault;
}

void Credentials::note_expiry(std::string_view kind, const std::string& path) {
    if (!path.empty()) {
        std::int64_t& first = expiries.try_emplace(kind, INT64_MAX).first->second;
        first = std::min(first, tls::expiry_of(path));
    }
}

Credentials load_credentials(const Config& config, const std::string& lasting_dir) {
    Credentials loaded = own_credentials(config);
    for_each_module(&ModuleType::load_credentials, config, lasting_dir, loaded);
    loaded.note_expiry("own", config.tls_cert);
    loaded.note_expiry("ca", config.tls_ca);
    if (loaded.trust.list_expiry()) {
        loaded.expiries["crl"] = *loaded.trust.list_expiry();
    }
    return loaded;
}

} // namespace trunkline::gateway
