#pragma once

#include "dataplane/runtime/context.hh"
#include "dataplane/spool/repeat_filter.hh"
#include <boost/container/static_vector.hpp>

namespace trunkline::dataplane {

/// Passes batches to the workers that have subscribers for their topics. Each tenant, shard and
/// tier has its own allowance with each worker, so a tenant that is short of memory or of time
/// slows only itself. A job calls has_room() before each send().
class Fanout {
public:
    explicit Fanout(Context& context) : context_(context), allowances_(context.memory.nodes()) {}

    /// If there is no room, `job` is woken when there may be.
    bool has_room(wire::FlowLabel label, const Batch& batch, Job& job);
    bool has_room_for_gap(wire::FlowLabel label, Job& job);

    /// Returns false if no worker wants any of it.
    bool send(wire::FlowLabel label, Provenance provenance, const Batch& batch);
    void send(wire::FlowLabel label, Provenance provenance, const Missing& missing);
    std::uint64_t last_serial() const { return last_serial_; }
    /// True once all that the label had sent by then has reached the subscriptions.
    bool has_delivered(wire::FlowLabel label, std::uint64_t serial) const;

    void on_delivered(unsigned worker, const message::Delivered& delivered);

    /// While a job has precedence for some topics, as wire::topic_bits(), others of its label wait
    /// with theirs, unless they had it first. No bits end it.
    void set_precedence(wire::FlowLabel label, Job& job, std::uint64_t topics);

    /// For a drain. The checkpoint is passed once all that was sent has reached the subscriptions.
    void set_checkpoint() { checkpoint_ = last_serial_; }
    bool has_passed_checkpoint() const;

private:
    static constexpr std::size_t undelivered_max = 8;

    struct Allowance {
        boost::container::static_vector<std::uint64_t, undelivered_max> undelivered; // Serials.
        WaitList waiting;
    };

    struct Precedence {
        Job* job;
        std::uint64_t topics;
    };

    void post(unsigned worker, message::Deliver&& deliver);
    bool must_yield(wire::FlowLabel label, const Batch& batch, const Job& job) const;
    bool has_room_where(wire::FlowLabel label, Job& job, auto is_wanted_by);

    Context& context_;
    std::pmr::map<std::pair<wire::FlowLabel, unsigned>, Allowance> allowances_; // Those in use.
    std::pmr::multimap<wire::FlowLabel, Precedence> precedence_{context_.memory.nodes()};
    WaitList yielding_;
    RepeatFilter repeats_{context_.memory.nodes()};
    std::uint64_t last_serial_ = 0;
    std::uint64_t checkpoint_ = 0;
};

} // namespace trunkline::dataplane
