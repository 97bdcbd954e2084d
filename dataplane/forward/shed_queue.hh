#pragma once

#include "dataplane/forward/flow_sender.hh"

namespace trunkline::dataplane {

/// Batches that wait for a full flow without slowing their publishers. They have no sequence number
/// yet, so the oldest can still be given up. Essential ones queue here too, to keep their place.
class ShedQueue {
public:
    struct Entry {
        Batch batch;     // Null if nothing is left of it.
        Batch essential; // What is left if it is shed.
        Losses loss;     // What is lost if it is shed.
        BatchInfo info;
        Time queued_at;
        Losses lost_before; // With its own, once it is shed.
    };

    explicit ShedQueue(std::pmr::memory_resource* memory) : entries_(memory), skipped_(memory) {}

    void push(Batch batch, Batch essential, Losses loss, BatchInfo info, Time now);
    Entry pop();

    /// Frames that were given up after the newest entry. Their gap must not overtake it.
    void skip(const Losses& losses) { skipped_.add(losses); }
    Losses take_skipped() { return skipped_.take(); }

    /// Sheds the oldest until the rest is fresh and fits. Returns how many frames that was.
    std::uint64_t shed(std::size_t bytes_max, Time now);

    bool is_empty() const { return entries_.empty(); }
    bool holds_inessentials() const { return memory_bytes_ > essential_bytes_; }
    bool holds_essentials() const { return essential_bytes_ > 0; }
    bool has_room_for_essentials() const;

    bool holds(const Flushing& flush) const;

private:
    void count(const Entry& entry, int sign);

    std::pmr::list<Entry> entries_;
    std::size_t memory_bytes_ = 0;
    std::size_t essential_bytes_ = 0;
    Losses skipped_;
    Time busy_since_{}; // It has not been empty since, unless shedding made it so.
    Time shed_at_{};
};

} // namespace trunkline::dataplane
