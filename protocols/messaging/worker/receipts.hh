#pragma once

#include "dataplane/port.hh"

namespace trunkline::gateway {

/// The receipts that a client is owed: add() queues one, and next() yields them in order. One that
/// must prove `stored` waits until what was published before it has reached each destination
/// gateway, or is synced to the store for it. All that wait at one time share a flush. One that
/// must prove `committed` waits for the commit before it.
class Receipts {
public:
    enum class Proof : std::uint8_t { taken_here, stored, committed };

    struct Due {
        std::pmr::string token;
        std::string_view failure; // It lasts until the next call.
    };

    Receipts(dataplane::Publisher& publisher, const dataplane::Transactions& transactions,
             std::pmr::memory_resource* memory)
        : publisher_(publisher), transactions_(transactions), waiting_(memory) {}

    bool empty() const { return waiting_.empty(); }
    bool is_full() const { return waiting_.size() >= waiting_max; }

    void add(std::string_view token, Proof proof);
    std::optional<Due> next();
    void clear() {
        waiting_.clear();
        commit_failure_.clear();
        commit_failure_.shrink_to_fit();
    }

private:
    static constexpr std::size_t waiting_max = 1024;

    struct Waiting {
        std::pmr::string token;
        Proof proof;
        std::uint64_t serial; // Or its commit's.
    };

    bool is_flushed(std::uint64_t serial);

    dataplane::Publisher& publisher_;
    const dataplane::Transactions& transactions_;
    std::pmr::list<Waiting> waiting_;
    std::uint64_t last_serial_ = 0;
    std::uint64_t covered_serial_ = 0; // The last that the latest flush speaks for.
    dataplane::Task::Reason failure_;
    std::pmr::string commit_failure_{waiting_.get_allocator()};
};

} // namespace trunkline::gateway
