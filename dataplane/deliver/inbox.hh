#pragma once

#include "dataplane/deliver/subscription.hh"
#include "dataplane/match/matcher.hh"

namespace trunkline::dataplane {

class Subscriptions;

/// What the fanouts have sent this worker for one tenant, shard and tier. Its job matches each
/// batch and queues it for the subscriptions that want some of it, over as many turns as it takes.
class Inbox final : public Job {
public:
    Inbox(Subscriptions& subscriptions, wire::FlowLabel label);

    /// `from` is the worker to answer, if there is one.
    void push(std::optional<unsigned> from, message::Deliver&& deliver);
    bool is_empty() const { return entries_.empty(); }

private:
    struct Entry {
        std::optional<unsigned> from; // None for an advertisement.
        message::Deliver deliver;
    };

    const InterestSet& interests() const { return *context_.table->by_worker[context_.worker]; }

    void run() override;
    bool deliver(const Batch& batch, Budget& budget);
    bool must_wait(const Batch& batch, Budget& budget);
    bool match_plain(const Batch& batch, Budget& budget);
    bool match_plain(std::string_view name, const Batch& batch, Stretch span, Budget& budget);
    bool match_filtered(const Batch& batch, Budget& budget);
    void pick(Subscription& subscription, Stretch frames, Budget& budget);
    void hand_over(const Batch& batch, bool is_part);

    void tell(std::uint64_t whom, const Gap& gap, Budget& budget);

    Subscriptions& subscriptions_;
    Context& context_;
    const wire::FlowLabel label_;
    const AccountUse account_;
    std::pmr::list<Entry> entries_;

    // How far the first of them has got.
    bool has_begun_ = false;
    std::uint32_t plain_offset_ = 0;
    std::uint64_t plain_topic_ = 0; // Its digest.
    std::uint32_t plain_number_ = 0;
    Matcher matcher_;
    InterestSet::Found topics_{context_.memory.nodes()}; // Scratch space.
};

} // namespace trunkline::dataplane
