#include "services/feed/settings.hh"

#include "base/text/words.hh"
#include "gateway/config/syntax.hh"
#include "nic/dpdk/queue.hh"
#include "wire/topic.hh"

#include <netinet/ether.h>

#include <algorithm>
#include <map>
#include <utility>

namespace trunkline::gateway::feed {
namespace {

using Path = FeedConfig::Path;
using syntax::Syntax;

/// One feed's `option=value` pairs. Each is taken once, and any that is left is a mistake.
class FeedOptions {
public:
    /// Reads a name into `feed`, and then its options, up to a comma or the end.
    FeedOptions(FeedConfig& feed, std::string_view& rest) : feed_(feed) {
        feed.name = take_word(rest, " \t,");
        if (!syntax::name("-._").parse(feed.name)) {
            fail("needs a name first, of " + syntax::name("-._").allowed +
                 "; commas go only between feeds");
        }
        while (!rest.empty() && !rest.starts_with(',')) {
            const std::string option = text::lower(take_word(rest, " \t,="));
            if (!rest.starts_with('=')) {
                fail('"' + text::printable(option) +
                     "\" is not option=value; put a value with spaces in quotes, and a comma "
                     "between feeds");
            }
            rest.remove_prefix(1);
            if (!given_.emplace(option, take_value(rest)).second) {
                fail(text::printable(option) + " is given twice");
            }
        }
    }

    template <typename T>
    std::optional<T> take(const std::string& option, const Syntax<T>& syntax) {
        known_.append(known_.empty() ? "" : ", ").append(option);
        const auto entry = given_.extract(option);
        if (!entry) {
            return std::nullopt;
        }
        std::optional<T> value = syntax.parse(entry.mapped());
        if (!value) {
            fail(option + " cannot be \"" + text::printable(entry.mapped()) +
                 "\"; allowed: " + syntax.allowed);
        }
        return value;
    }

    void finish() const {
        if (!given_.empty()) {
            fail("there is no option \"" + text::printable(given_.begin()->first) +
                 "\"; there are " + known_);
        }
    }

private:
    static std::string_view take_word(std::string_view& rest, std::string_view ends) {
        rest = text::trim(rest);
        const std::string_view word = rest.substr(0, rest.find_first_of(ends));
        rest = text::trim(rest.substr(word.size()));
        return word;
    }

    std::string_view take_value(std::string_view& rest) const {
        rest = text::trim(rest);
        if (!rest.starts_with('"') && !rest.starts_with('\'')) {
            return take_word(rest, " \t,");
        }
        const std::size_t close = rest.find(rest.front(), 1);
        if (close == std::string_view::npos) {
            fail("a closing quote is missing");
        }
        return std::exchange(rest, text::trim(rest.substr(close + 1))).substr(1, close - 1);
    }

    [[noreturn]] void fail(const std::string& problem) const { throw FeedError(feed_, problem); }

    const FeedConfig& feed_;
    std::map<std::string, std::string_view> given_;
    std::string known_;
};

std::optional<Endpoint> parse_address(std::string_view value) {
    const auto parts = syntax::host_port(0).parse(value);
    const auto ip = parts ? IpAddress::parse(parts->host) : std::nullopt;
    return ip ? std::optional(Endpoint{*ip, parts->port}) : std::nullopt;
}

/// Anyone who can reach a feed can publish, so one that names no host does not follow bind_address.
Syntax<Endpoint> feed_address() {
    return {"IP:port with an IPv6 address in brackets, or a port of 127.0.0.1",
            [](std::string_view value) {
                const bool is_port = value.find_first_of(":.") == std::string_view::npos;
                const auto address =
                    parse_address((is_port ? "127.0.0.1:" : "") + std::string(value));
                return address && address->port != 0 ? address : std::nullopt;
            }};
}

Syntax<nic::dpdk::Mac> mac_address() {
    return {"a MAC address such as 02:00:00:00:00:01",
            [](std::string_view value) -> std::optional<nic::dpdk::Mac> {
                ether_addr address{};
                if (value.size() != 17 ||
                    ::ether_aton_r(std::string(value).c_str(), &address) == nullptr) {
                    return std::nullopt;
                }
                return std::bit_cast<nic::dpdk::Mac>(address);
            }};
}

Syntax<std::int32_t> shard_key() {
    return {"UTF-8 text", wire::try_hash_shard_key};
}

Syntax<bool> telemetry_tier() {
    return {"bulk or telemetry", [](std::string_view value) {
                const std::string tier = text::lower(value);
                return tier == "bulk" || tier == "telemetry" ? std::optional(tier == "telemetry")
                                                             : std::nullopt;
            }};
}

FeedConfig parse_feed(bool is_inbound, std::string_view& rest) {
    using namespace syntax;
    const auto any_text = text_line();
    FeedConfig feed{.is_inbound = is_inbound};
    FeedOptions options(feed, rest);
    const std::string address_option = is_inbound ? "listen" : "to";
    const auto address = options.take(address_option, feed_address());
    feed.topic = options.take("topic", any_text).value_or(feed.name);
    feed.tenant = options.take("tenant", name("-")).value_or("");
    feed.interface = options.take("interface", name("-._")).value_or("");
    if (is_inbound) {
        feed.key_hash = options.take("key", shard_key()).value_or(wire::hash_shard_key(feed.name));
        feed.is_telemetry = options.take("tier", telemetry_tier()).value_or(false);
        feed.backlog_bytes = options.take("backlog", bytes(128 * kib, gib)).value_or(4 * mib);
    } else {
        feed.from = options.take("from", Syntax<Endpoint>{"IP or IP:port", parse_address});
        feed.mac = options.take("mac", mac_address());
        feed.hops = options.take("hops", number(1, 255)).value_or(0);
        feed.selector = options.take("selector", any_text).value_or("");
        feed.pattern = options.take("pattern", any_text).value_or("");
    }
    options.finish();
    if (!address) {
        throw FeedError(feed, "needs " + address_option + "=IP:port");
    }
    feed.address = *address;
    return feed;
}

void require(bool holds, const FeedConfig& feed, const std::string& problem) {
    if (!holds) {
        throw FeedError(feed, problem);
    }
}

/// As with sockets, the local address chooses the way.
Path path_of(const FeedConfig& feed, const Config& config) {
    const std::optional<Endpoint> local = feed.is_inbound ? feed.address : feed.from;
    const auto is_local = [&](const std::string& device, const IpAddress& ip) {
        return local && !device.empty() && local->ip == ip;
    };
    const Settings& own = config.of<Settings>();
    if (is_local(own.dpdk_device, own.dpdk_ip)) {
        return Path::feeds_port;
    }
    return is_local(config.dpdk_device, config.dpdk_ip) ? Path::lanes_port : Path::kernel;
}

void check_addresses(const FeedConfig& feed) {
    const IpAddress& ip = feed.address.ip;
    require(ip != IpAddress::parse("255.255.255.255"), feed,
            "cannot use broadcast; use a multicast group");
    require(feed.is_inbound || !ip.is_unspecified(), feed, "cannot send to a wildcard address");
    require(!feed.from ||
                (feed.from->ip.is_ipv4() == ip.is_ipv4() && !feed.from->ip.is_multicast()),
            feed, "from must be an address of this host, of the same family as to");
    require(feed.path == Path::kernel || !ip.is_multicast(), feed,
            "a DPDK port has no multicast; leave from out, to use a kernel socket");
    require(feed.path != Path::kernel || !feed.mac, feed,
            "mac is for a DPDK port; give that port's address as from");
    require(feed.hops == 0 || ip.is_multicast(), feed, "hops is for a multicast group");
    const bool is_scoped =
        feed.path == Path::kernel && (ip.is_multicast() || (ip.is_link_local() && !ip.is_ipv4()));
    require(is_scoped != feed.interface.empty(), feed,
            is_scoped ? "a multicast or link-local address needs interface=NAME"
                      : "interface is for a multicast or link-local address");
}

void check_on_port(const FeedConfig& feed, const Config& config) {
    const bool is_shared = feed.path == Path::lanes_port;
    if (feed.is_inbound) {
        const std::uint16_t port = feed.address.port;
        require(!is_shared || (port != config.dpdk_udp_port && port < nic::dpdk::dial_port_first),
                feed, "lanes use dpdk_udp_port and the ports from 49152 up; listen on another");
        return;
    }
    using nic::dpdk::Interface;
    const Settings& own = config.of<Settings>();
    const Interface port =
        is_shared ? Interface{{}, config.dpdk_ip, config.dpdk_prefix_length, config.dpdk_router}
                  : Interface{{}, own.dpdk_ip, own.dpdk_prefix_length, own.dpdk_router};
    const IpAddress& to = feed.address.ip;
    require(to != port.ip && port.is_host(to), feed, "a DPDK port can send only to another host");
    require(feed.mac || port.next_hop(to), feed,
            std::string("to is outside the DPDK port's network; set ") +
                (is_shared ? "dpdk_router" : "feed_dpdk_router") + ", or give mac");
}

void check_pair(const FeedConfig& feed, const FeedConfig& earlier) {
    const bool has_same_address =
        feed.address == earlier.address && !feed.address.ip.is_multicast();
    if (feed.is_inbound == earlier.is_inbound) {
        require(feed.name != earlier.name, feed, "another has the same name");
        require(!feed.is_inbound || !has_same_address, feed,
                "the feed " + earlier.name + " listens on the same address");
    } else {
        require(!has_same_address, feed,
                "the outbound feed " + earlier.name + " sends to this address, which would loop");
    }
}

/// Feeds are checked with the other keys, so that the error can name the option.
Syntax<std::string> feed_list() {
    return {"feeds with commas between them, each a name and its option=value pairs",
            [](std::string_view value) { return std::optional<std::string>(value); }};
}

} // namespace

std::vector<Key> keys() {
    using namespace syntax;
    return {
        key("feeds_in", &Settings::feeds_in, "", feed_list()),
        key("feeds_out", &Settings::feeds_out, "", feed_list()),
        key("feed_dpdk_device", &Settings::dpdk_device, "", dpdk_device()),
        interface_key("feed_dpdk_address", &Settings::dpdk_ip, &Settings::dpdk_prefix_length),
        key("feed_dpdk_router", &Settings::dpdk_router, "", router_address()),
        key("feed_dpdk_vlan", &Settings::dpdk_vlan, "0", number(0, 4094)),
        key("feed_dpdk_mtu", &Settings::dpdk_mtu, "1500", number(1280, 9000)),
        key("feed_dpdk_queues", &Settings::dpdk_queues, "0", number(0, workers_max)),
    };
}

void check_keys(Config& config, const GivenValues& given) {
    const Settings& own = config.of<Settings>();
    check_dpdk(given, "feed_dpdk_", own.dpdk_ip, own.dpdk_prefix_length, own.dpdk_router);
    try {
        feeds_of(config);
    } catch (const FeedError& error) {
        throw given.error(error.key, error.what());
    }
}

FeedError::FeedError(const FeedConfig& feed, const std::string& problem)
    : ConfigError("has a bad feed \"" + text::printable(feed.name) + "\": " + problem),
      key(feed.key()) {}

std::vector<FeedConfig> feeds_of(const Config& config) {
    const Settings& own = config.of<Settings>();
    std::vector<FeedConfig> feeds;
    for (const bool is_inbound : {false, true}) {
        std::string_view rest = is_inbound ? own.feeds_in : own.feeds_out;
        for (std::size_t count = 1; !rest.empty(); ++count) {
            rest.remove_prefix(count > 1 ? 1 : 0); // The comma.
            FeedConfig feed = parse_feed(is_inbound, rest);
            require(count <= feeds_max, feed, "there can be at most " + std::to_string(feeds_max));
            feed.path = path_of(feed, config);
            check_addresses(feed);
            if (feed.path != Path::kernel) {
                check_on_port(feed, config);
            }
            for (const FeedConfig& earlier : feeds) {
                check_pair(feed, earlier);
            }
            feeds.push_back(std::move(feed));
        }
    }
    return feeds;
}

} // namespace trunkline::gateway::feed
