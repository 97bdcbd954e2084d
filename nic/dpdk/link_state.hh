#pragma once

#include <atomic>
#include <cstdint>

namespace trunkline::nic::dpdk {

/// Whether the link is up. One thread sets it and any reads it.
class LinkState {
public:
    void set(bool is_now_up) {
        if (is_now_up != is_up()) {
            changes_.fetch_add(1, std::memory_order_release);
        }
    }

    bool is_up() const { return is_up_after(changes()); }

    /// Shows a reader that the link went down and came back between two looks.
    std::uint32_t changes() const { return changes_.load(std::memory_order_acquire); }
    static bool is_up_after(std::uint32_t changes) { return changes % 2 == 1; }

private:
    std::atomic<std::uint32_t> changes_{0};
};

} // namespace trunkline::nic::dpdk
