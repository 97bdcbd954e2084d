#pragma once

// The kernel's UDP sockets. These throw std::system_error.

#include "base/os/descriptor.hh"
#include "nic/datagram.hh"

#include <netinet/in.h>

#include <optional>
#include <string>

namespace trunkline::nic::uring {

union SocketAddress {
    sockaddr_in6 ipv6;
    sockaddr_in ipv4;
    sockaddr generic;

    /// `interface` is the scope of a link-local IPv6 address.
    static SocketAddress of(const Endpoint& endpoint, unsigned interface);
    Endpoint endpoint() const;
};

/// A multicast group is joined on `interface`.
Descriptor listen_udp(const Endpoint& address, const std::string& interface);

struct UdpTarget {
    Endpoint to;
    std::optional<Endpoint> from;
    std::string interface; // For multicast and link-local addresses.
    int multicast_hops = 1;
};

/// It is not connected. So it outlives a change of routes, and an ICMP error for one datagram does
/// not make the kernel refuse the next.
struct SendingSocket {
    explicit SendingSocket(const UdpTarget& target);

    SocketAddress to;
    Descriptor descriptor;
    Endpoint source; // By the routes of the moment.
};

} // namespace trunkline::nic::uring
