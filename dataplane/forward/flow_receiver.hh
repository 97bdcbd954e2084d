#pragma once

#include "dataplane/counters.hh"
#include "dataplane/forward/credit_pool.hh"
#include "dataplane/runtime/batch.hh"

#include <bitset>
#include <list>
#include <map>
#include <memory_resource>

namespace trunkline::dataplane {

/// The destination's end of a flow: restores order, drops duplicates, joins the parts of large
/// frames, and gives the origin credit as frames move on to subscribers. Its owner calls on_data()
/// or on_probe(), drains front() with pop(), and sends take_ack() over each path of acks_due().
class FlowReceiver {
public:
    /// What comes next for subscribers: a gap, or else a batch.
    struct Ready {
        std::uint64_t frames_missed = 0;
        std::uint64_t frames_explained = 0;
        BufferRef losses;
        Batch batch;
        std::uint64_t interests_version = 0;
        std::size_t charge = 0;
        std::uint64_t sequence = 0; // Of its last bundle.
        std::uint8_t keeping = 0;   // These three are as in wire::DataFields.
        std::uint64_t stream = 0;
        std::uint64_t position = 0;
    };

    FlowReceiver(CreditPool& pool, std::size_t window_bytes, CounterSet<BundleDrop>& drops,
                 std::pmr::memory_resource* memory, std::uint64_t tenant = 0);

    /// `payload` is null if it is empty. Nobody else may chain it to another buffer.
    void on_data(const wire::DataFields& fields, std::uint8_t flags, BufferRef payload, Time now,
                 BufferRef losses = nullptr);
    void on_probe(const wire::DataFields& fields, Time now);

    const Ready* front() const { return ready_.empty() ? nullptr : &ready_.front(); }
    void pop();
    const std::pmr::list<Ready>& ready() const { return ready_; }

    /// Takes back credit that has lain idle.
    void on_tick(Time now);

    /// While the origin has no route, it should not stand in line for credit.
    void pause() { lease_.stop_waiting(); }

    /// Lets go of what can only be used if the origin returns.
    void abandon();
    /// Its parts are acknowledged, so the origin would not send them again.
    bool has_unfinished_frame() const { return unfinished_.get() != nullptr; }

    /// True long after the origin has said that it forgets the flow, when no stray copy can come.
    bool is_over(Time now) const;
    /// The first bundle that has yet to be popped.
    std::uint64_t first_unpopped() const {
        return ready_.empty() ? next_ : ready_.front().sequence;
    }
    bool is_heard_on_spare() const { return (unanswered_ >> 1U).any(); }
    bool waits_for_credit() const { return need_ > credit_; }

    /// Leases what credit it can, and says over which paths the origin should be told anything.
    /// `has_other_news` is for what the owner adds to an acknowledgement.
    std::bitset<wire::paths_max> acks_due(bool has_other_news = false);
    wire::AckFields take_ack(std::size_t path = 0);

    /// Credit that has been granted already stays good.
    void set_window(std::size_t bytes) { window_bytes_ = bytes; }

private:
    struct Part {
        BufferRef payload;
        BufferRef losses;
        wire::DataFields fields;
        std::uint8_t flags;

        std::size_t charge() const { return wire::charge_for(payload ? payload->size : 0); }
    };

    struct Path {
        std::uint64_t transmission = 0;
        std::uint32_t marks = 0;
        std::uint16_t arrivals = 0;
        std::uint16_t firsts = 0;
    };

    void on_leg(const wire::DataFields& fields, Time now);
    bool make_room(std::size_t charge);
    void lease_credit();
    void advance(std::uint64_t oldest);
    void assemble(Part part);
    void note_gap(Part& part);
    void finish_batch(const wire::DataFields& fields);
    void discard_unfinished();

    // The lease covers the credit, the unfinished frame and all that is ready. Early bundles
    // are admitted against the credit, and use it up only in their turn.
    CreditPool::Lease lease_;
    std::size_t window_bytes_;
    CounterSet<BundleDrop>& drops_;
    std::size_t credit_ = 0;
    std::size_t credit_told_ = 0;
    std::size_t demand_ = 0; // The origin's recent peak.
    Time demanded_at_{};
    std::size_t need_ = 0; // Of bundle `next_`, if the origin has asked.

    std::uint64_t next_ = 0;
    std::uint64_t next_frame_ = 0;
    std::pmr::map<std::uint64_t, Part> early_;
    std::size_t early_charge_ = 0;
    BufferRef unfinished_;
    Buffer* unfinished_tail_ = nullptr;
    std::size_t unfinished_charge_ = 0;
    std::pmr::list<Ready> ready_;

    std::array<Path, wire::paths_max> paths_;
    std::bitset<wire::paths_max> unanswered_;
    std::size_t last_path_ = 0;
    std::uint64_t ack_serial_ = 0;
    std::uint64_t discards_ = 0;
    bool has_finished_ = false;
    Time last_heard_{};
};

} // namespace trunkline::dataplane
