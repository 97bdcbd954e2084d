#pragma once

#include "base/recent_set.hh"
#include "dataplane/counters.hh"
#include "dataplane/runtime/accounts.hh"
#include "wire/identity.hh"

namespace trunkline::dataplane {

/// Keeps a frame that its client has sent again from reaching plain subscriptions twice. It does so
/// where they are, since the first may have reached some gateways and not others.
class RepeatFilter {
public:
    explicit RepeatFilter(std::pmr::memory_resource* memory)
        : memory_(memory), seen_(remembered_max, memory) {}

    /// The frames that are new. Its buffer is null if none is.
    Batch filter(const Batch& batch, TenantId tenant, TenantQuota& quota, Counter& repeats) {
        Picks fresh(memory_);
        batch.for_each_frame([&](const wire::Frame& frame, Stretch one) {
            if (const auto identity = wire::identity_of(frame, tenant);
                !identity || seen_.add(*identity)) {
                fresh.pick(one);
            }
        });
        repeats.add(batch.frames - fresh.frames());
        return fresh.empty() ? Batch{} : batch.narrow(fresh, quota).value_or(batch);
    }

private:
    static constexpr std::size_t remembered_max = 65536;

    std::pmr::memory_resource* memory_;
    RecentSet seen_;
};

} // namespace trunkline::dataplane
