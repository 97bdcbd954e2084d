#include "gateway/config/credentials.hh"

#include "protocols/wsapi/request.hh"
#include "tls/self_signed.hh"

namespace trunkline::ctrl {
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
    if (config.stomp_port != 0 || config.openwire_port != 0) {
        own.guests.emplace(files, tls::Peers::any_client, own.trust);
    }
    return own;
}

Credentials::Expiries expiries_of(const Config& config, const tls::Trust& trust) {
    Credentials::Expiries expiries;
    std::optional<std::int64_t> own;
    for (const std::string& path : {config.tls_cert, config.wsapi_cert}) {
        if (!path.empty()) {
            own = std::min(own.value_or(INT64_MAX), tls::expiry_of(path));
        }
    }
    if (own) {
        expiries.emplace_back("own", *own);
    }
    if (!config.tls_ca.empty()) {
        expiries.emplace_back("ca", tls::expiry_of(config.tls_ca));
    }
    if (trust.list_expiry()) {
        expiries.emplace_back("crl", *trust.list_expiry());
    }
    return expiries;
}

} // namespace

Credentials load_credentials(const Config& config, const std::string& lasting_dir) {
    Credentials loaded = own_credentials(config);
    const tls::Identity& identity = loaded.identity;
    tls::Files wsapi{.cert = config.wsapi_cert, .key = config.wsapi_key};
    if (wsapi.cert.empty() && config.wsapi_port != 0 && !lasting_dir.empty()) {
        wsapi = tls::keep_self_signed(
            lasting_dir, "wsapi",
            {identity.region, identity.agent, edge::wsapi::plugin_id(identity.node())});
    }
    if (!wsapi.cert.empty()) {
        wsapi.ca = config.tls_ca;
        loaded.wsapi.emplace(wsapi, tls::Peers::any_client, loaded.trust);
    }
    if (config.activemq_url && config.activemq_url->is_tls) {
        loaded.broker.emplace(tls::Files{config.activemq_ca, config.tls_cert, config.tls_key},
                              tls::Peers::foreign);
    }
    loaded.expiries = expiries_of(config, loaded.trust);
    return loaded;
}

} // namespace trunkline::ctrl
