#pragma once

#include "dataplane/queue/journal.hh"
#include "dataplane/queue/queue.hh"

namespace trunkline::dataplane {

/// The queues and retained frames that one worker owns. It finds the queue for each frame and note.
class Queues final : private StoreUser {
public:
    Queues(Context& context, Exchange& exchange, Journal& journal);

    /// Null if the tenant has too many.
    Queue* find_or_add(TenantId tenant, std::string_view name);
    void resume(const command::ResumeQueue& resume);
    void clear(command::ClearQueue& clear);
    /// Keeps the frames of a topic's batch that ask for it.
    void retain(TenantId tenant, const Batch& batch);

    void on_note(TenantId tenant, wire::RunId from, const wire::Note& note, std::string_view cause);
    void on_break(TenantId tenant, wire::RunId run);
    void on_new_table();
    void on_tick();
    /// Returns true while the drain should wait.
    bool on_drain();
    void list(std::vector<QueueState>& states) const;
    /// That are not persistent, and so end with the run.
    std::uint64_t frames_in_memory() const;
    QueueTotals& totals() { return totals_; }

private:
    friend class Queue;

    /// A gateway or a worker here that has consumers.
    struct Source {
        wire::RunId run;
        const InterestSet* interests;
        Duration round_trip;
    };

    /// A commit's settlement, which is confirmed when the store has synced it.
    struct Unconfirmed {
        TenantId tenant;
        wire::RunId run;
        wire::Note answer;
    };

    void on_answer(StoreRequest& request) override;
    Queue& add(TenantId tenant, std::string_view name);
    std::size_t cache_limit(const Account& account) const;
    /// What brings a note for that queue to this worker.
    std::int32_t route_of(const Queue& queue) const;
    void tick_all();

    Context& context_;
    Exchange& exchange_;
    Journal& journal_;
    QueueTotals totals_;
    std::pmr::unordered_map<std::uint64_t, std::pair<Queue*, Dealing*>> dealings_;
    std::pmr::unordered_map<storage::HolderId, Queue*> by_line_;
    std::pmr::list<Queue> queues_;
    std::pmr::map<std::pair<TenantId, std::string_view>, Queue*> by_name_;
    std::pmr::map<std::pair<TenantId, bool>, std::size_t>
        counts_; // Queues and retained frames apart.

    std::pmr::vector<Source> sources_;
    std::uint64_t sources_digest_ = 0;
    InterestSet::Found found_; // Scratch space.

    std::pmr::list<Unconfirmed> unconfirmed_;
    std::size_t syncing_ = 0; // Of those.
    Time ticked_at_{};
    bool is_draining_ = false;
};

} // namespace trunkline::dataplane
