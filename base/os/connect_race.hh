#pragma once

#include "base/os/descriptor.hh"
#include "base/time.hh"

#include <optional>
#include <vector>

namespace trunkline {

/// Connects over TCP to whichever of a host's addresses answers first (Happy Eyeballs, RFC 8305).
///
/// It never blocks. Call advance() until it returns an outcome, and between calls wait until one of
/// pending() is writable or wake_at() has come. Destroying it closes the attempts that lost.
class ConnectRace {
public:
    static constexpr Duration attempt_delay = std::chrono::milliseconds(250);
    /// Past this the oldest attempt is given up, so that silent addresses cannot shut out the rest.
    static constexpr std::size_t attempts_max = 8;

    struct Outcome {
        Descriptor socket; ///< Connected, and it does not block.
        sockaddr_storage peer{};
        int error =
            0; ///< Without a socket: the last failure's errno, or ETIMEDOUT at the deadline.
    };

    /// The families take turns, beginning with that of the first address. Each keeps its order.
    ConnectRace(const std::vector<sockaddr_storage>& addresses, Time deadline);

    std::optional<Outcome> advance(Time now);

    /// Oldest first. The next advance() may close any of them.
    std::vector<int> pending() const;
    Time wake_at() const;

private:
    struct Attempt {
        Descriptor socket;
        sockaddr_storage peer;
    };

    std::optional<Outcome> collect(Time now);
    void start_next(Time now);

    std::vector<sockaddr_storage> untried_; // The next is at the back.
    std::vector<Attempt> attempts_;
    Time deadline_;
    Time next_start_ = Time::min();
    int last_error_ = EADDRNOTAVAIL;
};

} // namespace trunkline
