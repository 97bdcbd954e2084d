#pragma once

#include "base/os/descriptor.hh"

#include <pthread.h>
#include <sys/signalfd.h>

#include <csignal>
#include <initializer_list>

namespace trunkline {

/// Blocks the signals, for this thread and those that it starts later, and returns a descriptor
/// that reads them.
inline Descriptor catch_signals(std::initializer_list<int> numbers) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : numbers) {
        sigaddset(&signals, number);
    }
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

/// The next one's number, or 0 if none is pending.
inline int read_signal(int caught) {
    signalfd_siginfo signal{};
    return ::read(caught, &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
}

} // namespace trunkline
