#pragma once

#include "base/os/descriptor.hh"

#include <sys/random.h>

#include <cstdint>

namespace trunkline {

/// From the kernel's generator, so fit for ids that must not be guessed. It costs a system call.
inline std::uint64_t random_u64() {
    std::uint64_t value = 0;
    require_success(::getentropy(&value, sizeof value) == 0, "getentropy");
    return value;
}

} // namespace trunkline
