#pragma once

#include "dataplane/forward/bundle_sizer.hh"
#include "dataplane/forward/credit_pool.hh"
#include "dataplane/forward/hedger.hh"
#include "dataplane/forward/losses.hh"
#include "dataplane/forward/table.hh"
#include "dataplane/forward/transit_meter.hh"
#include "dataplane/runtime/batch.hh"

#include <list>
#include <memory_resource>

namespace trunkline::dataplane {

/// Whether a full flow may shed a batch's frames: none (its publishers wait), some, or all.
enum class DropPolicy : std::uint8_t { essential, mixed, expendable };

/// What a flow needs to know about a batch. A flush waits for none that is expendable.
struct BatchInfo {
    std::uint64_t ordinal; // Its place among the shard's batches.
    Time sealed_at;
    DropPolicy policy = DropPolicy::essential;
    std::uint64_t interests_version = 0; // Of the destination's, by which it was chosen.
    TaskId publisher = 0;                // 0 if it joins the frames of several.
    wire::RunId chosen_for = 0;
    std::uint8_t keeping = 0; // This and the next two are as in wire::DataFields.
    std::uint64_t stream = 0;
    std::uint64_t position = 0;
    // Its numbers in the store, if it was read from there.
    std::uint64_t stored_first = 0;
    std::uint64_t stored_end = 0;
    bool is_twin = false; // It takes the spares too, without waiting for the route to be late.

    bool is_durable() const { return (keeping & wire::DataFields::wants_sync) != 0; }
    bool is_stored() const { return stored_end > 0; }
};

/// The batches that a flush waits for.
struct Flushing {
    TaskId publisher;
    std::uint64_t ordinal; // Of the last batch before it.
    Time since;

    bool covers(TaskId whose, Time sealed_at) const {
        return (whose == publisher || whose == 0) && sealed_at >= since;
    }
    bool covers(const BatchInfo& info) const {
        return info.ordinal <= ordinal && covers(info.publisher, info.sealed_at);
    }
};

/// The origin's end of a flow: keeps each bundle until the destination has it. Its owner calls
/// push() for each batch, peek() and commit() for each departure, and on_ack().
///
/// Bundles and probes are numbered as they leave, and an acknowledgement echoes the highest number
/// seen on its path. A path keeps order, so whatever left on it before that and has not arrived is
/// lost. A timeout therefore sends only a small probe, and a slow path causes no resends.
class FlowSender {
public:
    static constexpr std::size_t route = 0;

    enum class Copy : std::uint8_t { none, twin, hedge, rehearsal };

    /// A bundle or probe that is due to leave.
    struct Departure {
        wire::BundleKind kind;
        std::uint8_t flags = 0;
        wire::DataFields fields;
        Slice payload;
        bool is_resend = false;
        Time queued_at{};
        Bytes losses; // They follow the fields.
        Copy copy = Copy::none;
    };

    FlowSender(Time now, std::pmr::memory_resource* memory);

    void push(const Batch& batch, BatchInfo info, Time now);

    /// Counts frames that will never be sent, so that the destination learns of the gap.
    void skip(const Losses& losses);
    /// Once it is empty: tells the destination that the flow may be forgotten. It can still go on.
    void finish(Time now);
    bool has_finished() const { return is_finishing_ && is_empty(); }
    bool is_finishing() const { return is_finishing_; }

    /// Sends what has been skipped, without waiting for the next batch.
    void tell_losses(Time now);

    /// Lets go of everything. Returns how many frames that was. With `are_kept` it leaves out those
    /// that may not be shed: they will come again, and so are no gap.
    std::uint64_t abandon(bool are_kept = false);
    /// While it is set, an empty flow goes on asking for acknowledgements.
    void await_sync(bool awaits) { awaits_sync_ = awaits; }
    std::uint64_t next_sequence() const { return next_sequence_; }
    /// The destination has all before it.
    std::uint64_t oldest() const { return held_.empty() ? next_sequence_ : held_.front().sequence; }

    /// All that is unacknowledged must go again: it may have died with the old path.
    void on_path_change(const FlowPath::Shape& shape, std::size_t path = route);

    /// False while it has no spare.
    void set_hedging(bool hedges) {
        hedges_ = hedges;
        sizer_.keep_short(hedges);
    }

    /// For the rest of this path's life, bundles may overtake each other.
    void expect_reordering() { may_reorder_ = true; }
    bool may_reorder() const { return may_reorder_; }

    enum class Verdict : std::uint8_t {
        taken,
        frames_discarded, // Taken; and it says that the destination has had to throw some away.
        implausible,      // It is of bundles that were never sent.
    };
    /// Without `clock_ms`, our own wall clock, it learns nothing of transit().
    Verdict on_ack(const wire::AckFields& ack, Time now, std::uint64_t clock_ms = 0);

    /// What should leave next on that path. It changes nothing until commit().
    std::optional<Departure> peek(Time now, std::size_t path = route);
    void commit(const Departure& departure, Time now);
    /// The route's lane has no room for what peek() gave.
    void on_blocked(Time now) { paths_[route].on_blocked(now); }
    /// If it is false, peek() has nothing for any spare.
    bool wants_spares(Time now) const {
        return !held_.empty() &&
               (twins_until_ > oldest() || is_late(now) || (hedges_ && hedger_.is_rehearsing()));
    }

    /// The policy of the bundle with that payload, if it has yet to leave for the first time.
    std::optional<DropPolicy> unsent_policy_of(const std::byte* payload) const;
    bool holds_inessentials() const { return inessentials_ > 0; }

    /// True if it has asked for that long without an answer, beyond what a thin link would need.
    bool is_ignored(Time now, Duration patience) const { return answer_due_at_ < now - patience; }
    Duration round_trip() const { return paths_[route].round_trip(); }
    /// The least that a batch which is pushed now will need to arrive, by the two ends' clocks.
    Duration transit(Time now) const { return held_.empty() ? Duration{} : transit_.least(now); }
    std::size_t bundle_bytes_max() const { return sizer_.bytes(); }
    bool is_empty() const { return held_.empty(); }
    bool has_untold_losses() const { return untold_.frames > 0; }
    /// Or the news of lost ones.
    bool holds_frames() const { return !held_.empty() && !held_.back().is_last; }
    std::size_t memory_bytes() const { return memory_bytes_; }

    /// True when enough waits to keep a lane busy. More would only add delay.
    bool is_backed_up(Time now) const;

private:
    struct Held {
        Slice payload;
        std::uint64_t sequence;
        std::uint64_t offset; // The charge of all bundles before it.
        std::uint64_t first_frame;
        std::uint32_t need;   // Its charge; for a frame's first part, the whole frame's.
        std::uint32_t frames; // Those that end in it.
        std::uint32_t memory_bytes;
        Losses losses; // Only a bundle without a payload has any.
        std::uint64_t interests_version;
        std::uint64_t stream;
        std::uint64_t position;
        std::uint8_t keeping;
        wire::Digests topic; // For a part of a large frame.
        bool is_last;
        DropPolicy policy;
        std::uint8_t flags;
        Time queued_at;
        std::array<FlowPath::Sending, wire::paths_max> on{};

        std::size_t charge() const { return wire::charge_for(payload.bytes.size()); }
    };
    using Cursor = std::pmr::list<Held>::iterator;

    Held& append(Slice payload, BatchInfo info, Time now);

    void blame_topics(const Held& held);
    void pop_front();
    void take_progress(const wire::AckFields& ack, Time now, std::uint64_t clock_ms);
    void find_losses(const wire::AckFields& ack, Time now);
    bool is_late(Time now) const { return hedges_ && Hedger::is_late(paths_[route], now); }
    const Held* next_for(std::size_t path);
    std::optional<Departure> peek_copy(Time now, std::size_t path);
    Departure departure_of(const Held& held, std::size_t path) const;
    Departure probe_on(std::size_t path) const;

    std::pmr::list<Held> held_;
    std::array<FlowPath, wire::paths_max> paths_;
    std::array<Cursor, wire::paths_max> cursors_; // Nothing before one waits to leave on its path.
    std::size_t memory_bytes_ = 0;
    std::uint64_t next_sequence_;
    std::uint64_t first_unsent_;
    std::uint64_t next_offset_ = 0;
    std::uint64_t next_frame_ = 0;
    std::uint64_t next_transmission_;
    std::uint64_t offset_limit_ = 0;
    std::uint64_t last_ack_serial_ = 0;
    std::uint64_t need_told_for_ = 0; // The sequence number of the last probe.
    Losses untold_;
    bool is_finishing_ = false; // Nothing has come since finish().
    std::size_t inessentials_ = 0;
    bool awaits_sync_ = false;

    std::uint64_t discards_ = 0;
    bool may_reorder_ = false;   // On the route.
    Time answer_due_at_ = never; // For the first departure since the last acknowledgement.

    BundleSizer sizer_;
    TransitMeter transit_;
    Hedger hedger_;
    bool hedges_ = true;
    std::uint64_t twins_until_ = 0; // A twin is of no use without all that comes before it.
};

} // namespace trunkline::dataplane
