#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace trunkline::ctrl {

/// Chooses which connection makes room when too many wait: the oldest, of the address that has the
/// most, in the network that has the most. So a flood pushes out only its own, even from all the
/// addresses of an IPv6 prefix, and while there is room any number may share an address.
class SourceShares {
public:
    /// A later connection has a higher one.
    using Id = std::uint64_t;

    /// A connection's networks, from the widest down to its own address.
    using Source = std::array<std::string, 5>;

    /// On a local socket, it is the user.
    static Source source_of(int socket);

    void add(Id id, Source source);
    void remove(Id id);
    std::size_t size() const { return sources_.size(); }

    /// There must be one.
    Id first_to_go() const;

private:
    std::map<Id, Source> sources_;
    std::array<std::map<std::string, std::set<Id>>, std::tuple_size_v<Source>> members_;
};

} // namespace trunkline::ctrl
