#pragma once

#include "base/os/descriptor.hh"

#include <pthread.h>
#include <sched.h>

#include <array>
#include <span>
#include <string>
#include <vector>

namespace trunkline {

/// Linux can be built for up to 8,192 cores.
inline constexpr unsigned core_max = 8191;

/// The calling thread's affinity mask, in ascending order.
inline std::vector<unsigned> allowed_cores() {
    std::array<cpu_set_t, (core_max + 1) / CPU_SETSIZE> mask{};
    require_success(sched_getaffinity(0, sizeof mask, mask.data()) == 0, "sched_getaffinity");
    std::vector<unsigned> cores;
    for (unsigned core = 0; core <= core_max; ++core) {
        if (CPU_ISSET_S(core, sizeof mask, mask.data())) {
            cores.push_back(core);
        }
    }
    return cores;
}

inline void pin_this_thread(std::span<const unsigned> cores) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (const unsigned core : cores) {
        CPU_SET(core, &set);
    }
    ::pthread_setaffinity_np(::pthread_self(), sizeof set, &set);
}

/// Keeps this thread on one core for a while. Pages that it is the first to touch then come from
/// that core's NUMA node, and threads that it starts begin there.
class CoreVisit {
public:
    explicit CoreVisit(unsigned core) {
        ::pthread_getaffinity_np(::pthread_self(), sizeof home_, &home_);
        pin_this_thread({&core, 1});
    }
    CoreVisit(const CoreVisit&) = delete;
    CoreVisit& operator=(const CoreVisit&) = delete;
    ~CoreVisit() { ::pthread_setaffinity_np(::pthread_self(), sizeof home_, &home_); }

private:
    cpu_set_t home_{};
};

/// At most 15 bytes, as `top -H` and `perf` show it.
inline void name_this_thread(const std::string& name) {
    ::pthread_setname_np(::pthread_self(), name.c_str());
}

} // namespace trunkline
