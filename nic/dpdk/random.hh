#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace trunkline::nic::dpdk {

/// From the kernel's CSPRNG.
inline std::uint64_t secure_random() {
    std::uint64_t value = 0;
    if (::getentropy(&value, sizeof value) != 0) {
        throw std::system_error(errno, std::generic_category(), "getentropy");
    }
    return value;
}

} // namespace trunkline::nic::dpdk
