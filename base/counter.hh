#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace trunkline {

/// A figure that one thread writes and any thread reads. Adding is a plain load and store, not a
/// locked instruction.
class Counter {
public:
    void add(std::uint64_t amount = 1) { set(get() + amount); }
    void set(std::uint64_t value) { value_.store(value, std::memory_order_relaxed); }
    std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

private:
    std::atomic<std::uint64_t> value_{0};
};

/// A counter for each value of an enum whose last value is `count`.
template <typename Reason>
class CounterSet {
public:
    static constexpr std::size_t size = static_cast<std::size_t>(Reason::count);

    Counter& operator[](Reason reason) { return counters_[static_cast<std::size_t>(reason)]; }
    const Counter& operator[](Reason reason) const {
        return counters_[static_cast<std::size_t>(reason)];
    }

    template <typename Visit>
    void for_each(Visit visit) const {
        for (std::size_t i = 0; i < size; ++i) {
            visit(static_cast<Reason>(i), counters_[i].get());
        }
    }

private:
    std::array<Counter, size> counters_;
};

} // namespace trunkline
