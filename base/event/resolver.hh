#pragma once

#include "base/event/loop.hh"

#include <boost/asio/ip/address.hpp>

#include <string>
#include <vector>

namespace trunkline {

/// A name's addresses, or else the reason why not.
using LookedUp =
    std::function<void(const std::vector<boost::asio::ip::address>&, const std::string& error)>;

/// Looks names up one at a time, and calls `done` on the loop. Asio's own resolver would make the
/// loop's end wait for a look-up, which nothing can interrupt.
void look_up(Loop& loop, const std::string& name, LookedUp done);

} // namespace trunkline
