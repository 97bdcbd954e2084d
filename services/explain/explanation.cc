#include "services/explain/explanation.hh"

#include "dataplane/match/diagnosis.hh"
#include "dataplane/match/hyperscan.hh"
#include "services/explain/similarity.hh"

#include <ranges>

namespace trunkline::gateway::explain {
namespace {

namespace selector = dataplane::selector;
using dataplane::Claim;
using dataplane::Reach;
using Role = wire::Taking::Role;

constexpr std::size_t recipients_max = 100;
constexpr std::size_t misses_per_reason_max = 10;
constexpr std::size_t filter_text_bytes_max = 256;

/// In the order of Explanation::Reason.
constexpr auto reason_names = std::to_array<const char*>(
    {"access", "out_of_reach", "selector", "pattern", "shard", "scope", "telemetry", "exclusive",
     "browser", "tenant", "kind", "similar_topic"});

Json entry_of(const Candidate& candidate) {
    const dataplane::Interest& interest = candidate.interest;
    return {{"gateway", candidate.site->node},
            {"client", candidate.client},
            {"tenant", candidate.tenant},
            {"topic", interest.given_topic()},
            {"kind", candidate.kind},
            {"durable", candidate.durable_name},
            {"selector", selector::abridged(interest.selector, filter_text_bytes_max)},
            {"pattern", selector::abridged(interest.pattern, filter_text_bytes_max)},
            {"path", candidate.site->path}};
}

Json entry_of(const selector::FailedTerm& term) {
    Json properties = Json::array();
    for (const auto& [name, type, value, finding] : term.identifiers) {
        properties.push_back({{"name", name}, {"type", type}, {"value", value}});
    }
    return {{"term", term.text}, {"properties", std::move(properties)}};
}

/// As an InterestSet finds them: no wildcard takes a private topic, but its own name does.
bool takes_name(std::string_view subscribed, std::string_view name) {
    return subscribed == name || wire::matches(subscribed, name);
}

bool has_role(const Candidate& candidate, Role role) {
    return candidate.interest.taker && candidate.interest.taker->taking.role == role;
}

bool has_match(const selector::BodyPattern& pattern, const wire::Frame& frame) {
    selector::ScanScratch scratch;
    return selector::BodyScanner(pattern, scratch).matches({frame}, scratch);
}

} // namespace

// As Queue::rank() has it.
Explanation::Seniority Explanation::seniority_of(const Candidate& candidate) {
    const dataplane::Taker taker = candidate.interest.taker.value_or(dataplane::Taker{});
    return {-taker.taking.priority, taker.since_ms, candidate.site->run, taker.id};
}

void Explanation::judge(const Candidate& candidate) {
    const bool is_named = takes_name(candidate.interest.topic, frame().topic());
    if (candidate.interest.tenant != question_.tenant) {
        if (is_named) {
            note(candidate, {Reason::tenant, "it is in the tenant " + candidate.tenant});
        }
        return;
    }
    if (!is_named) {
        if (const std::optional<Miss> resemblance = resemblance_of(candidate)) {
            note(candidate, *resemblance);
        }
        return;
    }
    std::optional<Miss> miss = miss_by_terms(candidate);
    miss = miss ? miss : miss_by_filter(candidate);
    miss = miss ? miss : miss_by_delivery(candidate);
    if (miss) {
        note(candidate, *miss);
    } else if (++recipient_count_ <= recipients_max) {
        recipients_.push_back(candidate);
    }
    // It shuts the others out even from the frames that its selector does not pass.
    if (has_role(candidate, Role::exclusive) && candidate.site->reach < Reach::unreachable &&
        (!exclusive_ || seniority_of(candidate) < seniority_of(*exclusive_))) {
        exclusive_ = candidate;
        is_exclusive_a_recipient_ = !miss;
    }
}

std::optional<Explanation::Miss> Explanation::resemblance_of(const Candidate& candidate) const {
    const auto subscribed = wire::Destination::of(candidate.interest.topic);
    const auto named = wire::Destination::of(frame().topic());
    if (subscribed.kind == named.kind) {
        if (const auto similarity = similarity_of(subscribed.bare_name, named.bare_name)) {
            return Miss{Reason::similar_topic, similarity->detail, Json::object(),
                        similarity->distance};
        }
    } else if (!wire::is_temporary(subscribed.kind) &&
               takes_name(subscribed.bare_name, named.bare_name)) {
        return Miss{Reason::kind, wire::is_queue(named.kind)
                                      ? "it subscribes to a topic, and the frame is for a queue"
                                      : "it takes from a queue, and the frame is for a topic"};
    }
    return std::nullopt;
}

std::optional<Explanation::Miss> Explanation::miss_by_terms(const Candidate& candidate) const {
    if (const wire::Scope scope = wire::scope_of(frame().topic());
        scope < candidate.site->scope_min) {
        return Miss{Reason::scope, std::string(frame().topic()) + " stays in the " +
                                       (scope == wire::Scope::gateway ? "gateway" : "region") +
                                       " where it is published"};
    }
    if (const dataplane::ShardFilter shard = candidate.interest.shard; !shard.takes(frame())) {
        return Miss{Reason::shard,
                    "it takes shard " + std::to_string(shard.index) + " of " +
                        std::to_string(shard.count) + ", and the frame is in shard " +
                        std::to_string(wire::shard_of(frame().key_hash(), shard.count))};
    }
    return std::nullopt;
}

// One that does not compile here passes every frame, as it does on the workers.
std::optional<Explanation::Miss> Explanation::miss_by_filter(const Candidate& candidate) const {
    const dataplane::Interest& interest = candidate.interest;
    const auto filter = candidate.filter || !interest.has_filter()
                            ? candidate.filter
                            : selector::Filter::compile(interest.selector, interest.pattern).filter;
    if (filter && !filter->selects(frame())) {
        Miss miss{Reason::selector};
        if (misses_[static_cast<std::size_t>(miss.reason)].count < misses_per_reason_max) {
            for (const auto& term : selector::failed_terms(filter->program(), frame())) {
                miss.detail.append(miss.detail.empty() ? "" : "; ").append(term.describe());
                miss.more["terms"].push_back(entry_of(term));
            }
        }
        return miss;
    }
    if (filter && filter->body() != nullptr && !has_match(*filter->body(), frame())) {
        return Miss{Reason::pattern, frame().body().empty()
                                         ? "its pattern has no match in an empty body"
                                         : "its pattern has no match in the body"};
    }
    return std::nullopt;
}

std::optional<Explanation::Miss> Explanation::miss_by_delivery(const Candidate& candidate) const {
    const Site& site = *candidate.site;
    const Claim claim = candidate.interest.claim;
    if (has_role(candidate, Role::browser)) {
        return Miss{Reason::browser, "it sees only what the queue held when it began"};
    }
    if (claim == Claim::durable && frame().is_telemetry() && !candidate.has_reader) {
        return Miss{Reason::telemetry, "it has no reader now, and telemetry is not stored"};
    }
    if (!question_.refusal.empty()) {
        return Miss{Reason::access, question_.refusal};
    }
    if (site.reach == Reach::routed && !site.is_closing) {
        return std::nullopt;
    }
    const bool is_held = !candidate.interest.taker && site.is_waited_for &&
                         !frame().is_telemetry() &&
                         claim <= (site.is_closing ? Claim::durable : Claim::wait);
    const bool is_dropped = site.is_closing || site.reach == Reach::abandoned;
    const char* fate = candidate.interest.taker ? "stay in the queue for a consumer in reach"
                       : is_held                ? "be held here until it is back"
                       : is_dropped             ? "be dropped"
                                                : "be dropped unless it is back soon";
    return Miss{Reason::out_of_reach,
                site.node + (site.is_closing ? " is stopping" : " is out of reach") +
                    ", so the frame would " + fate,
                {{"held", is_held}}};
}

void Explanation::note(const Candidate& candidate, const Miss& miss) {
    auto& [count, nearest] = misses_of(miss.reason);
    ++count;
    const auto place =
        std::ranges::upper_bound(nearest, miss.distance, {}, &std::pair<unsigned, Json>::first);
    if (place == nearest.end() && nearest.size() == misses_per_reason_max) {
        return;
    }
    Json entry = entry_of(candidate);
    entry["reason"] = reason_names[static_cast<std::size_t>(miss.reason)];
    entry["detail"] = miss.detail;
    entry.update(miss.more);
    nearest.emplace(place, miss.distance, std::move(entry));
    nearest.resize(std::min(nearest.size(), misses_per_reason_max));
}

void Explanation::yield_to_exclusive() {
    const Miss miss{Reason::exclusive,
                    "the queue has an exclusive consumer at " + exclusive_->site->node};
    for (const Candidate& other : std::exchange(recipients_, {})) {
        if (seniority_of(other) != seniority_of(*exclusive_)) {
            note(other, miss);
        }
    }
    if (is_exclusive_a_recipient_) {
        recipients_.push_back(*exclusive_);
    }
    misses_of(Reason::exclusive).count = recipient_count_ - recipients_.size();
    recipient_count_ = recipients_.size();
}

std::string Explanation::render(Json answer) && {
    static_assert(reason_names.size() == static_cast<std::size_t>(Reason::count));
    if (exclusive_) {
        yield_to_exclusive();
    }
    answer["refusal"] = question_.refusal;
    answer["recipient_count"] = recipient_count_;
    Json counts = Json::object();
    for (std::size_t reason = 0; reason < misses_.size(); ++reason) {
        if (misses_[reason].count > 0) {
            counts[reason_names[reason]] = misses_[reason].count;
        }
    }
    answer["near_miss_counts"] = std::move(counts);
    // Long paths, and texts that JSON must escape, can make even these lists too large.
    for (std::size_t share = 1;; share *= 2) {
        Json recipients = Json::array();
        for (const Candidate& one : recipients_ | std::views::take(recipients_max / share)) {
            recipients.push_back(entry_of(one));
        }
        Json near_misses = Json::array();
        for (const Misses& misses : misses_) {
            for (const auto& one :
                 misses.nearest | std::views::take(misses_per_reason_max / share)) {
                near_misses.push_back(one.second);
            }
        }
        answer["recipients"] = std::move(recipients);
        answer["near_misses"] = std::move(near_misses);
        if (std::string text = dump(answer);
            text.size() <= wire::call_bytes_max || share > recipients_max) {
            return text;
        }
    }
}

} // namespace trunkline::gateway::explain
