#include "services/activemq_bridge/worker/roll_call.hh"

#include "base/text/decimal.hh"
#include "wire/wildcard.hh"

#include <algorithm>

namespace trunkline::gateway::activemq_bridge {
namespace {

constexpr Duration listening_time = std::chrono::milliseconds(300);
/// The brokers may not yet forward a newcomer's first beacon, or the answers.
constexpr Duration newcomer_spacing = std::chrono::milliseconds(50);
constexpr Duration beacon_spacing = std::chrono::seconds(1);
constexpr Duration claim_lifetime = 3 * beacon_spacing;
/// So that a beacon fits a message's properties.
constexpr std::size_t claims_max = 1000;

} // namespace

RollCall::RollCall(const std::string& node, std::uint64_t started_ms,
                   std::span<const std::uint64_t> topics)
    : node_(node), started_ms_(started_ms), beacon_(node + " " + std::to_string(started_ms)),
      newcomer_bytes_(beacon_.size()), claims_(topics.size()) {
    for (std::size_t index = 0; index < topics.size(); ++index) {
        by_topic_.emplace_back(topics[index], index);
        if (index < claims_max) {
            beacon_.append(" ").append(std::to_string(topics[index]));
        }
    }
    std::ranges::sort(by_topic_);
}

std::string_view RollCall::beacon(bool is_newcomer) const {
    return std::string_view(beacon_).substr(0, is_newcomer ? newcomer_bytes_ : beacon_.size());
}

void RollCall::start(Time now) {
    listens_until_ = now + listening_time;
    beacon_due_ = now;
}

bool RollCall::take_turn(Time now) {
    const bool is_due = now >= beacon_due_;
    if (is_due) {
        beacon_due_ = now + (has_listened(now) ? beacon_spacing : newcomer_spacing);
    }
    return is_due;
}

std::string_view RollCall::sender_of(std::string_view beacon) {
    return wire::Parts(beacon, ' ').next();
}

void RollCall::hear(std::string_view beacon, Time now) {
    wire::Parts words(beacon, ' ');
    const std::string_view node = words.next();
    const auto started_ms = parse_decimal<std::uint64_t>(words.next());
    if (!words.has_more() && has_listened(now)) {
        hurry();
    }
    if (!started_ms ||
        std::pair(*started_ms, node) >= std::pair(started_ms_, std::string_view(node_))) {
        return;
    }
    while (words.has_more()) {
        const std::uint64_t claimed = parse_decimal<std::uint64_t>(words.next()).value_or(0);
        const auto found = std::ranges::lower_bound(by_topic_, std::pair(claimed, std::size_t{0}));
        if (found != by_topic_.end() && found->first == claimed) {
            claims_[found->second] = now;
        }
    }
}

std::optional<Time> RollCall::claimed_at(std::size_t index, Time now) const {
    const std::optional<Time> claim = claims_[index];
    return claim && now - *claim < claim_lifetime ? claim : std::nullopt;
}

} // namespace trunkline::gateway::activemq_bridge
