#include "dataplane/counters.hh"

namespace trunkline::dataplane {
namespace {

template <typename Reason, typename... Names>
std::string_view pick(Reason reason, Names... names) {
    static_assert(sizeof...(names) == CounterSet<Reason>::size);
    return std::array{names...}[static_cast<std::size_t>(reason)];
}

} // namespace

std::string_view name_of(FrameDrop reason) {
    return pick(reason, "no_subscriber", "expired", "slow_subscriber", "subscriber_gone",
                "unreachable", "destination_lost", "given_up", "congested", "refused", "rejected",
                "repeated", "queue_full", "not_retained");
}

std::string_view name_of(BundleDrop reason) {
    return pick(reason, "duplicate", "no_credit", "no_memory", "no_route", "lane_closed",
                "queue_full", "relay_full", "ttl_expired", "unknown_flow", "unknown_kind",
                "malformed");
}

std::string_view name_of(Eviction reason) {
    return pick(reason, "malformed", "stalled_subscriber", "stalled_publisher", "forbidden",
                "over_limit", "silent");
}

std::string_view name_of(SubscriptionRefusal reason) {
    return pick(reason, "invalid", "limit", "filter");
}

} // namespace trunkline::dataplane
