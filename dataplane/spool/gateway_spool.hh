#pragma once

#include "dataplane/forward/outbound_flow.hh"
#include "dataplane/match/matcher.hh"
#include "dataplane/spool/loss_book.hh"
#include "dataplane/spool/store_reader.hh"

#include <set>

namespace trunkline::dataplane {

/// What one Origin holds for a gateway that is, or has been, out of reach:
///
///     keep() -> tail, in memory -> the store -> replay() -> the flow
///
/// While the gateway is away the tail is written at once. When it is back, the store is replayed.
/// Batches of the same topics then wait in the tail, and all others go straight to the flow.
class GatewaySpool final : private StoreUser {
public:
    enum class Phase : std::uint8_t {
        away,
        parked, // It is about to stop, and must first take what its flow has.
        replaying,
        caught_up, // The flow has everything, and the store waits for acknowledgements.
    };

    GatewaySpool(FlowGroup& group, LossBook& losses, const NodeName& gateway);

    const NodeName& gateway() const { return gateway_; }
    Phase phase() const { return phase_; }

    void resume(storage::Request::Standing standing, std::span<const std::uint64_t> topics);
    /// Takes what a flow has given back, ahead of the tail, and begins again at the oldest.
    void take_back(const OutboundFlow::SentList& recalled);
    void set_away(bool is_parked);
    void set_back();
    /// Nobody is known by that name any more.
    void on_forgotten();

    bool has_topic(std::string_view topic) const;
    void keep(const Batch& batch, BatchInfo info);
    /// A gap, behind all that it has.
    void skip(const Losses& losses, wire::RunId run);

    /// Gives the flow what it has room for. With `must_share`, no more than live traffic has had.
    void replay(OutboundFlow& flow, bool must_share, Budget& budget);
    void note_live(std::size_t bytes);
    void on_settled(const OutboundFlow::SentList& settled);
    void on_leave(TaskId publisher) { written_by_.erase(publisher); }
    void on_tick();
    /// Writes the tail as soon as it may, for a flush or a drain.
    void hurry();

    /// True if its tail should take no more for now.
    bool is_backed_up() const;
    /// True if the store has no room for more, or fails.
    bool is_full() const;
    bool holds_in_memory(const Flushing& flush) const;
    bool holds_on_disk(const Flushing& flush) const;
    bool holds_frames_in_memory() const { return !tail_.empty() || !writing_.empty(); }
    bool holds_any() const { return holds_frames_in_memory() || standing_.first < standing_.end; }
    /// True if a new one would do as well.
    bool is_over() const {
        return !holds_any() && (!standing_.is_full || phase_ == Phase::caught_up);
    }

private:
    struct Entry {
        Batch batch; // Null for a gap.
        Losses losses;
        BatchInfo info;
    };
    /// A publisher's last batch in the store.
    struct Written {
        std::uint64_t end;
        Time sealed_at;
    };

    void on_answer(StoreRequest& request) override;
    void add(std::pmr::list<Entry>::iterator before, const Batch& batch, const BatchInfo& info);
    bool may_write() const;
    void write_tail();
    bool replay_piece(OutboundFlow& flow, const storage::Page::Piece& piece, Budget& budget);
    bool replay_frames(OutboundFlow& flow, const storage::Page::Piece& piece, Budget& budget);
    bool is_held(const Batch& batch, Budget& budget);
    void send(OutboundFlow& flow, const Batch& batch, BatchInfo info);
    void note_lost_from(std::uint64_t number);
    void settle(std::uint64_t first, std::uint64_t end);

    FlowGroup& group_;
    Context& context_;
    LossBook& losses_;
    const NodeName gateway_;
    const storage::HolderId holder_;
    Phase phase_ = Phase::away;

    std::pmr::list<Entry> tail_;
    std::pmr::list<Entry> writing_;
    std::size_t memory_bytes_ = 0; // Of both.
    bool is_hurried_ = false;
    std::pmr::set<std::uint64_t> topics_;
    std::pmr::map<TaskId, Written> written_by_;
    storage::Request::Standing standing_;
    Time asked_at_{};

    std::optional<StoreReader> reader_;
    std::uint64_t replayed_until_ = 0;
    bool has_reached_end_ = false; // From then on the tail stays in memory.
    std::int64_t write_credit_ = 0;
    std::int64_t live_lead_ = 0; // In bytes, over the replay.
    Batch next_;                 // The reader's first piece, once it has been copied.
    Matcher matcher_;
    HoldDepth unscreened_depth_ = cycle_depth;
};

} // namespace trunkline::dataplane
