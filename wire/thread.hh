#pragma once

#include <pthread.h>
#include <sched.h>

#include <span>
#include <string>

namespace trunkline::wire {

inline void pin_this_thread(std::span<const unsigned> cores) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (const unsigned core : cores) {
        CPU_SET(core, &set);
    }
    ::pthread_setaffinity_np(::pthread_self(), sizeof set, &set);
}

/// At most 15 bytes, as `top -H` and `perf` show it.
inline void name_this_thread(const std::string& name) {
    ::pthread_setname_np(::pthread_self(), name.c_str());
}

} // namespace trunkline::wire
