#include "ctrl/net/source_shares.hh"

#include "base/address.hh"
#include "base/bytes.hh"

#include <netinet/in.h>
#include <sys/socket.h>

namespace trunkline::ctrl {
namespace {

using Source = SourceShares::Source;
using PrefixBits = std::array<std::size_t, std::tuple_size_v<Source>>;

// The sizes in which addresses are usually handed out.
constexpr PrefixBits ipv4_prefixes{8, 16, 24, 32, 32};
constexpr PrefixBits ipv6_prefixes{32, 48, 56, 64, 128};
constexpr PrefixBits user_prefixes{0, 32, 32, 32, 32};

/// Each starts with the one before, so a network's parts lie together in a map.
Source prefixes_of(char family, Bytes address, const PrefixBits& lengths) {
    Source source;
    for (std::size_t level = 0; level < source.size(); ++level) {
        source[level].append(1, family).append(text_of(address.first(lengths[level] / 8)));
    }
    return source;
}

} // namespace

Source SourceShares::source_of(int socket) {
    union {
        sockaddr_in6 v6;
        sockaddr_in v4;
        sockaddr any;
    } peer{};
    socklen_t size = sizeof peer;
    ::getpeername(socket, &peer.any, &size); // If it has been reset, it is about to go anyway.
    if (peer.any.sa_family == AF_UNIX) {
        ucred credentials{};
        size = sizeof credentials;
        ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
        return prefixes_of('u', object_bytes(credentials.uid), user_prefixes);
    }
    const IpAddress address = peer.any.sa_family == AF_INET
                                  ? IpAddress::from_ipv4(ntohl(peer.v4.sin_addr.s_addr))
                                  : std::bit_cast<IpAddress>(peer.v6.sin6_addr);
    const Bytes bytes = object_bytes(address);
    return address.is_ipv4() ? prefixes_of('4', bytes.last(4), ipv4_prefixes)
                             : prefixes_of('6', bytes, ipv6_prefixes);
}

void SourceShares::add(Id id, Source source) {
    for (std::size_t level = 0; level < source.size(); ++level) {
        members_[level][source[level]].insert(id);
    }
    sources_.emplace(id, std::move(source));
}

void SourceShares::remove(Id id) {
    const auto removed = sources_.extract(id);
    for (std::size_t level = 0; removed && level < members_.size(); ++level) {
        const auto network = members_[level].find(removed.mapped()[level]);
        network->second.erase(id);
        if (network->second.empty()) {
            members_[level].erase(network);
        }
    }
}

SourceShares::Id SourceShares::first_to_go() const {
    std::string wider;
    Id oldest = 0;
    for (const auto& networks : members_) {
        auto largest = networks.lower_bound(wider);
        for (auto part = largest; part != networks.end() && part->first.starts_with(wider);
             ++part) {
            const std::set<Id>& ids = part->second;
            const std::set<Id>& most = largest->second;
            if (ids.size() != most.size() ? ids.size() > most.size()
                                          : *ids.begin() < *most.begin()) {
                largest = part;
            }
        }
        wider = largest->first;
        oldest = *largest->second.begin();
    }
    return oldest;
}

} // namespace trunkline::ctrl
