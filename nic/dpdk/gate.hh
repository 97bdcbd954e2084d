#pragma once

#include "base/bytes.hh"

#include <atomic>
#include <thread>
#include <vector>

namespace trunkline::nic::dpdk {

/// Lets one thread keep the workers off the device for a while. A worker never waits: it passes,
/// at the price of one atomic exchange per burst, or it is turned away.
///
/// Each side sets its own flag and then reads the other's, in sequentially consistent order, so at
/// least one of them sees the other.
class Gate {
public:
    explicit Gate(unsigned queues) : flags_(queues) {}

    /// Returns what `burst` does, or 0 without calling it if the gate is closed to that queue.
    template <typename Burst>
    std::size_t pass(unsigned queue, Burst burst) {
        std::atomic<bool>& is_inside = flags_[queue].is_inside;
        is_inside.store(true);
        const std::size_t packets = queue < open_queues_.load() ? burst() : 0;
        is_inside.store(false, std::memory_order_release);
        return packets;
    }

    void open(unsigned queues) { open_queues_.store(queues); }

    /// Returns once no worker is inside.
    void close() {
        open_queues_.store(0);
        for (const Flag& flag : flags_) {
            while (flag.is_inside.load()) {
                std::this_thread::yield();
            }
        }
    }

private:
    struct alignas(cache_line_bytes) Flag {
        std::atomic<bool> is_inside{false};
    };

    std::vector<Flag> flags_;
    std::atomic<unsigned> open_queues_{0};
};

} // namespace trunkline::nic::dpdk
