#include "dataplane/spool/durable_inbox.hh"

namespace trunkline::dataplane {
namespace {

constexpr Work work_per_append = 300;

bool takes(const Durables::Durable& durable, const Provenance& provenance) {
    return durable.scope >= provenance.scope_min &&
           provenance.interests_version >= durable.since_version;
}

std::size_t memory_of(const DurableInbox::Item& item) {
    const auto* batch = std::get_if<Batch>(&item.content);
    return sizeof item + (batch != nullptr ? batch->memory_bytes() : 0);
}

} // namespace

DurableInbox::DurableInbox(Context& context, TenantId tenant, Job& owner)
    : Job(context.scheduler), context_(context), tenant_(tenant), owner_(owner),
      items_(context.memory.nodes()), matcher_(context.worker, context.memory.nodes()),
      picks_(context.memory.nodes()) {}

bool DurableInbox::may_want(const ForwardingTable& table, TenantId tenant, const Batch& batch) {
    return !table.durables || (!table.durables->all.empty() &&
                               table.durables->interests->has_any_topic_of(tenant, batch));
}

void DurableInbox::announce(Context& context, const command::Announce& announce) {
    if (context.worker != 0 || !context.table->durables) {
        return;
    }
    for (const Durables::Durable& durable : context.table->durables->all) {
        if (durable.scope >= announce.scope_min &&
            announce.concerns(durable.tenant, durable.topic)) {
            context.store.append_gap(nullptr, durable.holder,
                                     {storage::HolderKind::durable, durable.tenant}, announce.gap);
        }
    }
}

void DurableInbox::push(Item item) {
    if (!account_) {
        account_.emplace(context_.accounts[tenant_]);
    }
    memory_bytes_ += memory_of(item);
    items_.push_back(std::move(item));
    if (unmatched_ == items_.end()) {
        --unmatched_;
    }
    wake();
}

void DurableInbox::run() {
    if (items_.empty() || !context_.table->durables) {
        return; // Its owner wakes it for each new table.
    }
    (*account_)->matching.spend(*this, [this](Budget& budget) {
        for (; unmatched_ != items_.end() && !budget.is_spent();) {
            if (const auto* missing = std::get_if<Missing>(&unmatched_->content)) {
                tell(*unmatched_, *missing, budget);
            } else if (!match(*unmatched_, std::get<Batch>(unmatched_->content), budget)) {
                return;
            }
            if (const auto matched = unmatched_++; matched->appends == 0) {
                erase(matched);
            }
        }
    });
    release_account();
}

bool DurableInbox::match(Item& item, const Batch& batch, Budget& budget) {
    const Durables& durables = *context_.table->durables;
    const auto pick = [this](const auto&, const auto&, const Matcher::Match* match,
                             Stretch frames) {
        picks_.try_emplace(match->id, context_.memory.nodes()).first->second.pick(frames);
        return true;
    };
    matcher_.heed({.scope_min = item.provenance.scope_min});
    if (!matcher_.match(*durables.interests, tenant_, batch, Matcher::Depth::filters, budget,
                        pick)) {
        return false;
    }
    for (const auto& [id, picks] : picks_) {
        const auto found = std::ranges::lower_bound(durables.all, id, {}, &Durables::Durable::id);
        if (found != durables.all.end() && found->id == id && takes(*found, item.provenance)) {
            context_.store.append(
                *this, found->holder,
                {.kind = storage::HolderKind::durable, .tenant = tenant_, .note = item.note}, batch,
                picks);
            budget.spend(work_per_append);
            ++item.appends;
        }
    }
    picks_.clear();
    return true;
}

void DurableInbox::tell(Item& item, const Missing& missing, Budget& budget) {
    missing.for_each_gap([&](std::uint64_t whom, const Gap& gap) {
        for (const Durables::Durable& durable : context_.table->durables->all) {
            budget.spend(1);
            if (durable.tenant == tenant_ && takes(durable, item.provenance) &&
                std::ranges::count(durable.digests, whom) > 0) {
                context_.store.append_gap(this, durable.holder,
                                          {storage::HolderKind::durable, tenant_}, gap);
                ++item.appends;
            }
        }
    });
}

// Answers come in order.
void DurableInbox::on_answer(StoreRequest& /*request*/) {
    assert(items_.front().appends > 0);
    if (--items_.front().appends == 0) {
        erase(items_.begin());
        release_account();
    }
}

void DurableInbox::erase(std::pmr::list<Item>::iterator item) {
    memory_bytes_ -= memory_of(*item);
    items_.erase(item);
    owner_.wake();
}

void DurableInbox::release_account() {
    if (items_.empty()) {
        account_.reset();
    }
}

} // namespace trunkline::dataplane
