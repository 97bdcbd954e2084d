#include "dataplane/publish/ingress.hh"

#include "dataplane/publish/publisher.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t tenants_max = 1024;

} // namespace

Ingress::Tenancy::Tenancy(Context& context, TenantId tenant)
    : account(context.accounts[tenant]),
      batchers(2 * context.settings.shards, context.memory.nodes()) {
    ++account.users;
    auto next = batchers.begin();
    for (std::uint16_t shard = 0; shard < context.settings.shards; ++shard) {
        for (const wire::Tier tier : {wire::Tier::bulk, wire::Tier::telemetry}) {
            (next++)->emplace(context, account.published, wire::FlowLabel{tenant, shard, tier});
        }
    }
}

Ingress::Tenancy* Ingress::tenancy_of(TenantId tenant) {
    if (tenancies_.size() >= tenants_max && !tenancies_.contains(tenant)) {
        return nullptr;
    }
    return &tenancies_.try_emplace(tenant, context_, tenant).first->second;
}

void Ingress::on_dispatched(const message::Dispatched& dispatched) {
    const auto [tenant, shard, tier] = dispatched.label;
    tenancies_.at(tenant).batcher(shard, tier).on_dispatched(dispatched.batch_bytes_max);
}

void Ingress::on_flushed(const message::Flushed& flushed) {
    if (const auto found = flushing_.find(flushed.publisher);
        found != flushing_.end() && found->second->on_flushed(flushed)) {
        flushing_.erase(found);
    }
}

// Nothing announces that memory has come free, so those who lacked it look again now.
void Ingress::on_tick() {
    memory_waiters_.wake_all();
    for (auto& [tenant, tenancy] : tenancies_) {
        for (std::optional<Batcher>& batcher : tenancy.batchers) {
            batcher->publishers.wake_all();
        }
    }
}

bool Ingress::holds_frames() const {
    return std::ranges::any_of(tenancies_, [](const auto& entry) {
        return std::ranges::any_of(entry.second.batchers,
                                   [](const auto& batcher) { return batcher->holds_frames(); });
    });
}

} // namespace trunkline::dataplane
