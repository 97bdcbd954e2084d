#pragma once

#include <pthread.h>
#include <sched.h>

#include <span>
#include <string>

namespace trunkline {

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
