#pragma once

#include "dataplane/commands.hh"
#include "dataplane/match/matcher.hh"
#include "dataplane/runtime/context.hh"

#include <list>

namespace trunkline::dataplane {

/// Takes what an Origin or an inbound flow has for this gateway's durable subscriptions. It matches
/// each item, has the store append it for those that want it, and keeps it until that is synced.
class DurableInbox final : public Job, private StoreUser {
public:
    struct Item {
        std::variant<Batch, Missing> content;
        Provenance provenance;
        storage::Note note{};
        std::uint64_t place = 0; // An ordinal, or a sequence number. They never fall.
        TaskId publisher = 0;
        Time sealed_at{};
        unsigned appends = 0; // That are not yet answered.
    };

    /// `owner` is woken when an item is done with.
    DurableInbox(Context& context, TenantId tenant, Job& owner);

    /// False if none can want any of it.
    static bool may_want(const ForwardingTable& table, TenantId tenant, const Batch& batch);
    /// Tells them of a gap that no flow will bring. One worker does it.
    static void announce(Context& context, const command::Announce& announce);

    void push(Item item);
    const std::pmr::list<Item>& items() const { return items_; }
    std::size_t memory_bytes() const { return memory_bytes_; }

private:
    void run() override;
    void on_answer(StoreRequest& request) override;
    bool match(Item& item, const Batch& batch, Budget& budget);
    void tell(Item& item, const Missing& missing, Budget& budget);
    void erase(std::pmr::list<Item>::iterator item);
    void release_account();

    Context& context_;
    const TenantId tenant_;
    std::optional<AccountUse> account_; // While it has items.
    Job& owner_;
    std::pmr::list<Item> items_;
    std::pmr::list<Item>::iterator unmatched_ = items_.end();
    std::size_t memory_bytes_ = 0;
    Matcher matcher_;
    std::pmr::map<std::uint32_t, Picks> picks_; // Of `unmatched_`, by subscription.
};

} // namespace trunkline::dataplane
