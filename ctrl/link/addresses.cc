#include "ctrl/link/addresses.hh"

#include "base/os/descriptor.hh"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <memory>

namespace trunkline::ctrl {
namespace {

std::optional<IpAddress> address_of(const ifaddrs& interface) {
    std::array<char, NI_MAXHOST> literal{};
    if (interface.ifa_addr == nullptr ||
        getnameinfo(interface.ifa_addr, sizeof(sockaddr_in6), literal.data(), literal.size(),
                    nullptr, 0, NI_NUMERICHOST) != 0) {
        return std::nullopt;
    }
    return IpAddress::parse(literal.data());
}

/// The addresses at which other hosts may reach a listener on `wildcard`, IPv4 first.
std::vector<IpAddress> host_addresses(const IpAddress& wildcard) {
    ifaddrs* first = nullptr;
    require_success(getifaddrs(&first) == 0, "cannot list the host's addresses");
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);

    std::vector<IpAddress> found;
    for (const ifaddrs* interface = first; interface != nullptr; interface = interface->ifa_next) {
        const auto address = address_of(*interface);
        if (address && (interface->ifa_flags & IFF_UP) != 0 && !address->is_loopback() &&
            !address->is_link_local() && (address->is_ipv4() || !wildcard.is_ipv4()) &&
            std::ranges::find(found, *address) == found.end()) {
            found.push_back(*address);
        }
    }
    std::ranges::stable_partition(found, &IpAddress::is_ipv4);
    return found;
}

} // namespace

std::vector<HostPort> configured_peers(const Config& config) {
    std::vector<HostPort> peers = config.regional_peers;
    if (config.global_controller_host) {
        peers.push_back(*config.global_controller_host);
    }
    return peers;
}

bool may_dial(const Config& config, const HostPort& advertised) {
    const auto address = IpAddress::parse(advertised.host);
    if (!address || advertised.port == 0) {
        return false;
    }
    if (!config.net_infer_networks.empty()) {
        return std::ranges::any_of(config.net_infer_networks, [&](const IpNetwork& network) {
            return network.contains(*address);
        });
    }
    if (address->is_loopback()) {
        const auto own = IpAddress::parse(config.broker_bind_address);
        return own && own->is_loopback();
    }
    return !address->is_unspecified() && !address->is_multicast() && !address->is_link_local();
}

std::vector<HostPort> advertised_addresses(const Config& config) {
    if (config.broker_port == 0) {
        return {};
    }
    std::vector<HostPort> addresses = config.net_advertise_addresses;
    if (addresses.empty()) {
        const auto bound = IpAddress::parse(config.broker_bind_address);
        if (bound && bound->is_unspecified()) {
            for (const IpAddress& address : host_addresses(*bound)) {
                addresses.push_back({address.to_string()});
            }
        } else {
            addresses.push_back({config.broker_bind_address});
        }
    }
    addresses.resize(std::min(addresses.size(), advertised_addresses_max));
    for (HostPort& address : addresses) {
        if (address.port == 0) {
            address.port = config.broker_port;
        }
    }
    return addresses;
}

} // namespace trunkline::ctrl
