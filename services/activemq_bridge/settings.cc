#include "services/activemq_bridge/settings.hh"

#include "wire/topic.hh"

namespace trunkline::gateway::activemq_bridge {
namespace {

syntax::Syntax<BrokerUrl> broker_url() {
    return {"tcp://host:port or ssl://host:port, without options",
            [](std::string_view value) -> std::optional<BrokerUrl> {
                const std::string scheme =
                    text::lower(value.substr(0, std::string_view("tcp://").size()));
                const auto address = syntax::host_port(61616).parse(value.substr(scheme.size()));
                if (!address || (scheme != "tcp://" && scheme != "ssl://")) {
                    return std::nullopt;
                }
                return BrokerUrl{*address, scheme == "ssl://"};
            }};
}

} // namespace

std::vector<Key> keys() {
    using namespace syntax;
    return {
        key("activemq_url", &Settings::url, "", broker_url()),
        key("activemq_topics", &Settings::topics, "global.event", topics()),
        live("activemq_user", &Settings::user, "", text_line()),
        live("activemq_password", &Settings::password, "", text_line()),
        live("activemq_ca", &Settings::ca, "", line("a path")),
        key("activemq_verify_host", &Settings::verify_host, "true", boolean()),
    };
}

void check_keys(Config& config, const GivenValues& given) {
    const Settings& settings = config.of<Settings>();
    const bool is_tls = settings.url && settings.url->is_tls;
    if (is_tls && settings.ca.empty()) {
        throw given.error("activemq_url", "needs activemq_ca: the broker's CA or certificate");
    }
    if (settings.url && !is_tls && !settings.ca.empty()) {
        throw given.error("activemq_ca", "needs an activemq_url that starts with ssl://");
    }
    const std::vector<std::string>& topics = settings.topics;
    for (const std::string& topic : topics) {
        if (std::ranges::count(topics, topic) > 1) {
            throw given.error("activemq_topics", "lists " + topic + " twice");
        }
        if (wire::shard_in_topic(topic).value_or(0) >= config.dataplane_shards) {
            throw given.error("activemq_topics", "lists " + topic + ", but dataplane_shards is " +
                                                     std::to_string(config.dataplane_shards));
        }
    }
}

} // namespace trunkline::gateway::activemq_bridge
