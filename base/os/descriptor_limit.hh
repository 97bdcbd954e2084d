#pragma once

#include "base/os/descriptor.hh"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace trunkline {

inline std::size_t descriptor_limit() {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

inline constexpr std::size_t descriptor_reserve_max = 512;

/// In the order in which they must do without: each reaches a quarter further into the reserve. The
/// rest of that is left to links, files and health checks.
enum class DescriptorUse : std::uint8_t { data, handshake, control };

inline std::size_t descriptors_for(DescriptorUse use) {
    const std::size_t limit = descriptor_limit();
    const std::size_t reserve =
        std::min(std::clamp<std::size_t>(limit / 8, 48, descriptor_reserve_max), limit);
    return limit - reserve + reserve / 4 * static_cast<std::size_t>(use);
}

/// The kernel gives out the lowest number that is free, so a descriptor's number says how many were
/// in use when it was opened.
inline bool may_keep(int fd, DescriptorUse use) {
    return static_cast<std::size_t>(fd) < descriptors_for(use);
}

/// Whether one more handshake could have a descriptor. A new socket's own number would not tell: it
/// may have taken the place of one that was pushed out.
inline bool has_room_beside(int socket) {
    const Descriptor next(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
    return next && may_keep(next.get(), DescriptorUse::handshake);
}

} // namespace trunkline
