#pragma once

#include "base/os/descriptor.hh"
#include "tests/fuzz/harness.hh"

#include <sys/socket.h>

#include <array>

namespace trunkline::fuzz {

inline std::pair<Descriptor, Descriptor> socket_pair() {
    std::array<int, 2> ends{};
    require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

} // namespace trunkline::fuzz
