#include "nic/uring/udp_socket.hh"

#include <net/if.h>

namespace trunkline::nic::uring {
namespace {

/// For the time that a worker is busy elsewhere. The kernel caps it at net.core.rmem_max.
constexpr int socket_buffer_bytes = 4 * mib;

template <typename Value>
void require_option(const Descriptor& socket, int level, int name, const Value& value,
                    const std::string& what = "cannot set up its socket") {
    require_success(set_option(socket.get(), level, name, value), what);
}

unsigned index_of(const std::string& interface) {
    const unsigned index = interface.empty() ? 0 : ::if_nametoindex(interface.c_str());
    require_success(index != 0 || interface.empty(), "cannot use the interface " + interface);
    return index;
}

Descriptor open_for(const Endpoint& address) {
    Descriptor socket(
        ::socket(address.ip.is_ipv4() ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    require_success(static_cast<bool>(socket), "cannot open a socket");
    return socket;
}

void bind_to(const Descriptor& socket, const Endpoint& address, unsigned interface) {
    const SocketAddress local = SocketAddress::of(address, interface);
    require_success(::bind(socket.get(), &local.generic, sizeof local) == 0,
                    "cannot bind its address");
}

Endpoint bound_address_of(const Descriptor& socket) {
    SocketAddress local{};
    socklen_t size = sizeof local;
    ::getsockname(socket.get(), &local.generic, &size);
    return local.endpoint();
}

Descriptor open_towards(const UdpTarget& target, Endpoint from) {
    Descriptor socket = open_for(target.to);
    const auto interface = static_cast<int>(index_of(target.interface));
    if (target.to.ip.is_multicast() && target.to.ip.is_ipv4()) {
        require_option(socket, IPPROTO_IP, IP_MULTICAST_IF, ip_mreqn{.imr_ifindex = interface});
        require_option(socket, IPPROTO_IP, IP_MULTICAST_TTL, target.multicast_hops);
    } else if (target.to.ip.is_multicast()) {
        require_option(socket, IPPROTO_IPV6, IPV6_MULTICAST_IF, interface);
        require_option(socket, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, target.multicast_hops);
    }
    require_option(socket, SOL_SOCKET, SO_RCVBUF, 0); // Nobody reads the replies.
    bind_to(socket, from, interface);
    return socket;
}

} // namespace

SocketAddress SocketAddress::of(const Endpoint& endpoint, unsigned interface) {
    SocketAddress address{};
    if (endpoint.ip.is_ipv4()) {
        address.ipv4 = {AF_INET, htons(endpoint.port), {htonl(endpoint.ip.to_ipv4())}};
    } else {
        address.ipv6 = {AF_INET6, htons(endpoint.port), 0, std::bit_cast<in6_addr>(endpoint.ip),
                        interface};
    }
    return address;
}

Endpoint SocketAddress::endpoint() const {
    if (generic.sa_family == AF_INET) {
        return {IpAddress::from_ipv4(ntohl(ipv4.sin_addr.s_addr)), ntohs(ipv4.sin_port)};
    }
    return {std::bit_cast<IpAddress>(ipv6.sin6_addr), ntohs(ipv6.sin6_port)};
}

Descriptor listen_udp(const Endpoint& address, const std::string& interface) {
    Descriptor socket = open_for(address);
    const unsigned index = index_of(interface);
    const int level = address.ip.is_ipv4() ? IPPROTO_IP : IPPROTO_IPV6;
    require_option(socket, SOL_SOCKET, SO_RCVBUF, socket_buffer_bytes);
    // By default a socket also gets the groups that any other has joined, on any interface.
    require_option(socket, level, address.ip.is_ipv4() ? IP_MULTICAST_ALL : IPV6_MULTICAST_ALL, 0);
    if (address.ip.is_multicast()) {
        require_option(socket, SOL_SOCKET, SO_REUSEADDR, 1); // Other programs may listen too.
        const SocketAddress group = SocketAddress::of(address, index);
        group_req request{.gr_interface = index};
        std::memcpy(&request.gr_group, &group, sizeof group);
        require_option(socket, level, MCAST_JOIN_GROUP, request, "cannot join its group");
    }
    bind_to(socket, address, index);
    return socket;
}

SendingSocket::SendingSocket(const UdpTarget& target)
    : to(SocketAddress::of(target.to, index_of(target.interface))) {
    const IpAddress any = target.to.ip.is_ipv4() ? IpAddress::from_ipv4(0) : IpAddress{};
    const Endpoint from = target.from.value_or(Endpoint{any});
    descriptor = open_towards(target, from);
    source = bound_address_of(descriptor);

    // Connecting sends nothing, but has the kernel choose a source address.
    const Descriptor probe = open_towards(target, {from.ip});
    if (::connect(probe.get(), &to.generic, sizeof to) == 0) {
        source.ip = bound_address_of(probe).ip;
    }
}

} // namespace trunkline::nic::uring
