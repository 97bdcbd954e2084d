#pragma once

#include "gateway/config/given_values.hh"

namespace trunkline::gateway::activemq_bridge {

struct BrokerUrl {
    HostPort address;
    bool is_tls = false;

    bool operator==(const BrokerUrl&) const = default;
};

/// The keys that start with `activemq_`.
struct Settings {
    std::optional<BrokerUrl> url;
    std::vector<std::string> topics;
    std::string user;
    std::string password;
    std::string ca;
    bool verify_host{};

    bool operator==(const Settings&) const = default;
};

std::vector<Key> keys();
void check_keys(Config& config, const GivenValues& given);

} // namespace trunkline::gateway::activemq_bridge
