#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace trunkline {

/// From the kernel's generator, so fit for ids that must not be guessed. It costs a system call.
inline std::uint64_t random_u64() {
    std::uint64_t value = 0;
    if (::getentropy(&value, sizeof value) != 0) {
        throw std::system_error(errno, std::generic_category(), "getentropy");
    }
    return value;
}

} // namespace trunkline
