#pragma once

#include "dataplane/queue/committer.hh"
#include "dataplane/queue/line.hh"

namespace trunkline::dataplane {

/// One worker's commits, from when their clients have asked for them. In the store each is its
/// frames and then one record, which makes it count. What is there after a crash takes effect
/// again. A record stays until the owners of the frames that it settles have synced that.
class Journal final : private StoreUser {
public:
    Journal(Context& context, Ingress& ingress, Exchange& exchange);

    Context& context() const { return context_; }
    Committer& add_committer(Job* client) { return committers_.emplace_back(*this, client); }
    /// Moves a frame to the dead-letter queue, and then settles it. False if that must wait.
    bool bury(TenantId tenant, const Queued& entry, std::int32_t route, std::string_view cause);

    void resume(const command::ResumeQueue& resume);
    void on_settled(const wire::Note& note);
    void on_tick();
    bool holds_frames() const;

private:
    friend class Committer;

    /// As a record has it.
    struct Debt {
        std::uint64_t owner; // The hash of its node id, which outlasts its run.
        TenantId tenant;
        std::uint64_t session;
        wire::Tickets tickets;
    };

    struct RecordHead {
        std::uint64_t frames;
        std::uint64_t written_ms;
    };

    using Debts = std::pmr::map<std::uint64_t, Debt>; // By their places in the record.

    /// A record that is still needed.
    struct Open {
        storage::HolderId journal;
        std::uint64_t record;
        std::uint64_t written_ms;
        Debts debts;
        Time sent_at{};
        bool are_frames_stored = false;
    };

    /// A journal of an earlier run, while it is read.
    struct Replay {
        storage::HolderId journal;
        std::optional<Commit> commit; // Its frames so far.
        TenantId tenant;
        std::uint64_t next;
        std::uint64_t frames_from; // The number after the last record.
    };

    void on_answer(StoreRequest& request) override;
    bool replay(Replay& replay, const storage::Page::Piece& piece, Bytes bytes);
    void read_next();

    StoreLink::Append append_for(TenantId tenant) const;
    std::pmr::vector<std::byte> record_of(const Commit& commit) const;
    bool is_debt(const Settling& settling) const;
    void send_settlements(Commit& commit);
    void on_stored(const Commit& commit);
    void pay(std::uint64_t token, Open& open);
    void close_if_done(std::pmr::map<std::uint64_t, Open>::iterator open);
    Committer& own_committer(TenantId tenant, bool is_for_dead_letters);

    Context& context_;
    Ingress& ingress_;
    Exchange& exchange_;
    std::pmr::list<Committer> committers_;
    std::pmr::map<std::pair<TenantId, bool>, Committer*> own_committers_;
    std::pmr::map<std::uint64_t, Open> open_; // By a token that their notes carry.
    std::pmr::list<Replay> replays_;
    Time reviewed_at_{};
};

} // namespace trunkline::dataplane
