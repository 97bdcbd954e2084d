#include "gateway/admin/status_remote.hh"

#include <list>

namespace trunkline::gateway {
namespace {

using dataplane::Claim;
using dataplane::Interest;

constexpr std::size_t remote_listed_max = 1000;
constexpr std::size_t remote_listed_bytes_max = 128 * kib;
/// With those that are not shown. Each look holds up the control core.
constexpr std::size_t remote_looks_max = 10 * remote_listed_max;

Interest with_claim(Interest interest, Claim claim) {
    interest.claim = claim;
    return interest;
}

} // namespace

std::string_view subscription_kind_of(const Interest& interest) {
    using Role = wire::Taking::Role;
    if (interest.taker) {
        const Role role = interest.taker->taking.role;
        return role == Role::browser     ? "browser"
               : role == Role::exclusive ? "exclusive"
                                         : "consumer";
    }
    return interest.claim == Claim::durable ? "durable"
           : interest.claim == Claim::drop  ? "drop"
                                            : "wait";
}

// A durable subscription's reader has an interest too, which drops, for telemetry.
bool RemoteSubscriptions::has_reader(const Interest& durable) const {
    return interests.contains(with_claim(durable, Claim::drop));
}

bool RemoteSubscriptions::is_subscription(const Interest& interest) const {
    if (wire::is_temporary(wire::kind_of(interest.topic))) {
        return false;
    }
    if (interest.taker) {
        return interest.taker->taking.role != wire::Taking::Role::retroactive;
    }
    if (interest.claim == Claim::drop) {
        return !interests.contains(with_claim(interest, Claim::durable));
    }
    return interest.claim != Claim::durable || !peer.is_heir; // Its last run still has those.
}

void list_remote_subscriptions(const ctrl::ControlCore& core, const Sight& sight,
                               const TenantNames& tenants, Status& status) {
    struct Turn {
        RemoteSubscriptions of;
        ctrl::RemoteInterests::Entries::const_iterator next;
    };
    std::list<Turn> turns;
    for (const auto& [run, peer] : core.peers()) {
        const RemoteSubscriptions of(core, run);
        turns.push_back({of, of.interests.lower_bound({sight.only_tenant_id.value_or(0)})});
    }
    std::vector<Status::RemoteSubscription>& listed = status.remote_subscriptions;
    for (std::size_t looks = 0, bytes = 0; !turns.empty();) {
        auto& [of, next] = turns.front();
        if (next == of.interests.end() ||
            next->first.tenant != sight.only_tenant_id.value_or(next->first.tenant)) {
            turns.pop_front();
            continue;
        }
        const Interest& interest = (next++)->first;
        const bool is_shown =
            sight.shows(interest.tenant, interest.topic) && of.is_subscription(interest);
        if (++looks > remote_looks_max || (is_shown && (listed.size() == remote_listed_max ||
                                                        bytes >= remote_listed_bytes_max))) {
            status.has_more_remote_subscriptions = true;
            break;
        }
        if (is_shown) {
            bytes += ctrl::RemoteInterests::bytes_of(interest);
            listed.push_back({of.entry.name, tenants.of(interest.tenant), interest.given_topic(),
                              subscription_kind_of(interest), interest.selector, interest.pattern,
                              of.peer.reach == dataplane::Reach::routed});
        }
        turns.splice(turns.end(), turns, turns.begin());
    }
    std::ranges::stable_sort(listed, {}, &Status::RemoteSubscription::gateway);
}

} // namespace trunkline::gateway
