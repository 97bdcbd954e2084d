#pragma once

#include "base/event/loop.hh"

#include <boost/asio/ip/address.hpp>

#include <string>
#include <vector>

namespace trunkline {

/// A name's addresses, or else the reason why not.
using LookedUp =
    std::function<void(const std::vector<boost::asio::ip::address>&, const std::string& error)>;

/// Who chose a name. Each has the bounds below to itself, so neither can starve the other.
enum class NameSource : std::uint8_t {
    own,    ///< dial(): this gateway's peers and its broker.
    remote, ///< resolve(): the targets of tunnels.
};

/// Each running look-up holds a thread.
inline constexpr std::size_t look_ups_running_max = 64;
/// Further names wait for a thread and are then refused. Thus a burst of sound names gets through.
inline constexpr std::size_t look_ups_waiting_max = 4096;
inline constexpr Duration look_up_wait_max = std::chrono::seconds(1);
/// Those who ask for a name while it is being looked up share the answer.
inline constexpr std::size_t askers_per_name_max = 4096;

/// Looks a name up on a thread of its own, and calls `done` later, on the loop. Asio's own resolver
/// takes one name at a time, and would make the loop's end wait for a look-up that hangs.
void look_up(Loop& loop, const std::string& name, NameSource source, LookedUp done);

} // namespace trunkline
