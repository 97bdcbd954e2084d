#include "ctrl/mesh/directory.hh"

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t entries_max = 4096;
constexpr std::size_t advert_bytes_max = 128 * kib;
constexpr Duration request_spacing = 250ms;
constexpr Duration review_interval = 500ms;
/// So that a release which never arrives cannot hold publishers for ever.
constexpr Duration holds_lifetime = 15s;

/// Without what each hop sets, so that a size which one gateway accepts, the next does too.
std::size_t own_bytes_of(proto::Advert advert) {
    advert.clear_age_ms();
    advert.clear_vouched_ms();
    advert.clear_interests_version();
    return advert.ByteSizeLong();
}

proto::LinkMessage message_of(const proto::Holds& holds) {
    proto::LinkMessage message;
    *message.mutable_holds() = holds;
    return message;
}

proto::LinkMessage message_of(const Directory::Entry& entry, Time now) {
    proto::LinkMessage message;
    proto::Advert& advert = *message.mutable_advert() = *entry.advert;
    advert.set_age_ms(static_cast<std::uint32_t>((now - entry.vouched_at) / 1ms));
    advert.set_vouched_ms((entry.vouched_at - entry.advertised_at) / 1ms);
    advert.set_interests_version(entry.told_version());
    return message;
}

} // namespace

std::optional<dataplane::Interest> parse(const proto::Interest& interest) {
    const std::string& name = interest.name().empty() ? interest.topic() : interest.name();
    if (!wire::wildcard_error(name).empty() || interest.shard_count() > wire::shards_max ||
        interest.shard_index() >= interest.shard_count()) {
        return std::nullopt;
    }
    const proto::Interest::Taker& taker = interest.taker();
    return dataplane::Interest{
        interest.tenant(),
        name,
        {static_cast<std::uint16_t>(interest.shard_index()),
         static_cast<std::uint16_t>(interest.shard_count())},
        interest.is_durable() ? dataplane::Claim::durable
        : interest.drops()    ? dataplane::Claim::drop
                              : dataplane::Claim::wait,
        interest.selector(),
        interest.pattern(),
        interest.has_taker() ? std::optional(dataplane::Taker{
                                   {taker.prefetch(), static_cast<wire::Taking::Role>(taker.role()),
                                    static_cast<std::int8_t>(taker.priority())},
                                   {taker.worker(), taker.number()},
                                   taker.since_ms()})
                             : std::nullopt,
        wire::Scope::gateway,
        interest.maker()};
}

void encode(const dataplane::Interest& interest, proto::Interest& encoded) {
    if (interest.taker || !wire::topic_error(interest.topic).empty()) {
        encoded.set_topic("(named)");
        encoded.set_name(interest.topic);
    } else {
        encoded.set_topic(interest.topic);
    }
    encoded.set_shard_index(interest.shard.index);
    encoded.set_shard_count(interest.shard.count);
    encoded.set_tenant(interest.tenant);
    encoded.set_drops(interest.claim == dataplane::Claim::drop);
    encoded.set_is_durable(interest.claim == dataplane::Claim::durable);
    encoded.set_selector(interest.selector);
    encoded.set_pattern(interest.pattern);
    encoded.set_maker(interest.maker);
    if (interest.taker) {
        const auto& [taking, id, since_ms] = *interest.taker;
        proto::Interest::Taker& taker = *encoded.mutable_taker();
        taker.set_role(static_cast<std::uint32_t>(taking.role));
        taker.set_prefetch(taking.prefetch);
        taker.set_priority(taking.priority);
        taker.set_worker(id.worker);
        taker.set_number(id.number);
        taker.set_since_ms(since_ms);
    }
}

bool is_in_scope(std::string_view topic, const tls::Identity& a, const tls::Identity& b) {
    const wire::Scope scope = wire::scope_of(topic);
    return scope == wire::Scope::global || (scope == wire::Scope::region && a.region == b.region);
}

Directory::Directory(const Self& self, const Edges& edges, MeshOutput& output)
    : self_(self), edges_(edges), output_(output) {
    admit(self.run, self.identity)->interests_version = 1;
}

const Directory::Entry* Directory::find(RunId run) const {
    const auto found = entries_.find(run);
    return found != entries_.end() ? &found->second : nullptr;
}

Directory::Entry* Directory::admit(RunId run, tls::Identity identity) {
    if (const auto found = entries_.find(run); found != entries_.end()) {
        return &found->second;
    }
    if (entries_.size() == entries_max || std::ranges::count(ended_, run) > 0) {
        return nullptr;
    }
    std::string name = identity.node();
    Entry entry{std::move(identity), std::move(name)};
    entry.interests = std::make_unique<RemoteInterests>(self_.config.workers, output_, temporaries_,
                                                        [this] { news_.interests = true; });
    return &entries_.emplace(run, std::move(entry)).first->second;
}

void Directory::on_linked(const Neighbour& neighbour, Time now) {
    admit(neighbour.run, neighbour.identity);
    for (const auto& [run, entry] : entries_) {
        if (entry.advert && run != neighbour.run) {
            output_.send(neighbour.run, message_of(entry, now));
        }
    }
    for (const auto& [run, entry] : entries_) {
        if (entry.holds.number() > 0 && run != neighbour.run) {
            output_.send(neighbour.run, message_of(entry.holds));
        }
    }
}

bool Directory::on_advert(RunId neighbour, const proto::Advert& advert, Time now) {
    if (advert.run() == 0 || own_bytes_of(advert) > advert_bytes_max ||
        !tls::region_error(advert.region()).empty() || !tls::agent_error(advert.agent()).empty()) {
        return false;
    }
    // Time on the wire counts, or a dead gateway's last advert could circle a loop for ever.
    const Edges::Edge* edge = edges_.find(neighbour);
    const double rtt_ms = edge != nullptr ? edge->metrics.latency.rtt_ms() : 0;
    const std::chrono::milliseconds age(std::int64_t{advert.age_ms()} +
                                        static_cast<std::int64_t>(std::max(rtt_ms, 0.0)) + 2);
    if (advert.run() == self_.run || age >= self_.config.net_route_stale) {
        return true;
    }
    Entry* entry = admit(advert.run(), {advert.region(), advert.agent(), {}, true});
    if (entry == nullptr) {
        return true;
    }
    if (!entry->advert || advert.number() > entry->advert->number()) {
        take(*entry, advert, neighbour, now - age, now);
    }
    if (advert.interests_version() > entry->told_version()) {
        entry->version_heard_of = std::max(entry->version_heard_of, advert.interests_version());
        request_interests(neighbour, advert.run(), *entry, now);
    }
    return true;
}

void Directory::take(Entry& entry, const proto::Advert& advert, RunId neighbour, Time vouched_at,
                     Time now) {
    constexpr std::uint64_t vouched_ms_max = 1ULL << 40U; // More would overflow the clock.
    are_all_patient_ &= advert.is_patient();
    const AdvertChange change =
        entry.advert && are_all_patient_
            ? change_between(*entry.advert, advert, self_.config.net_route_hysteresis_ms)
            : AdvertChange::standing;
    entry.had_published_when_met |= entry.advertised_at == Time{} && advert.has_published();
    entry.advert = advert;
    entry.vouched_at = vouched_at;
    entry.advertised_at =
        vouched_at - std::chrono::milliseconds(std::min(advert.vouched_ms(), vouched_ms_max));
    entry.shown_at = now;
    if (advert.has_published()) {
        entry.topics.add_named(advert.topics());
    }
    std::vector<routing::Edge> edges;
    std::ranges::transform(advert.edges(), std::back_inserter(edges), edge_of);
    for (routing::Edge& edge : edges) {
        edge.is_draining = advert.is_draining();
    }
    news_.view |= view_.set(advert.run(), std::move(edges));
    output_.on_advert(advert);
    const proto::LinkMessage message = message_of(entry, now);
    for (const auto& [run, edge] : edges_.all()) {
        if (run != neighbour && gate_.lets_through(edge, advert.run(), change)) {
            output_.send(run, message);
        }
    }
}

void Directory::advertise(proto::Advert advert, Time now) {
    advert.set_run(self_.run);
    advert.set_number(++own_number_);
    take(entries_.at(self_.run), advert, 0, now, now);
}

void Directory::request_interests(RunId neighbour, RunId run, Entry& entry, Time now) {
    if (now >= entry.next_request) {
        entry.next_request = now + request_spacing;
        proto::LinkMessage message;
        message.mutable_interests_wanted()->set_run(run);
        output_.send(neighbour, message);
    }
}

void Directory::on_wanted(RunId neighbour, const proto::InterestsWanted& wanted, Time now) {
    const RunId run = wanted.run();
    const Entry* const entry = find(run);
    if (entry != nullptr && wanted.wants_advert() && entry->advert) {
        output_.send(neighbour, message_of(*entry, now));
    } else if (entry != nullptr && !wanted.wants_advert() && entry->told_version() > 0) {
        proto::LinkMessage message;
        proto::Interests& interests = *message.mutable_interests();
        interests.set_run(run);
        interests.set_version(entry->interests_version);
        interests.set_is_complete(true);
        for (const dataplane::Interest& interest : entry->interests->all()) {
            encode(interest, *interests.add_added());
        }
        output_.send(neighbour, message);
    }
}

bool Directory::apply(const proto::Interests& interests, Entry& entry) const {
    const bool is_near = entry.identity.region == self_.identity.region;
    const auto parse_scoped = [is_near](const proto::Interest& encoded) {
        std::optional<dataplane::Interest> interest = parse(encoded);
        if (interest && wire::is_wildcard(interest->topic)) {
            interest->scope_min = is_near ? wire::Scope::region : wire::Scope::global;
        }
        return interest;
    };
    std::set<dataplane::Interest> added;
    for (const proto::Interest& encoded : interests.added()) {
        std::optional<dataplane::Interest> interest = parse_scoped(encoded);
        if (!interest) {
            return false;
        }
        added.insert(std::move(*interest));
    }
    RemoteInterests& held = *entry.interests;
    for (const dataplane::Interest& interest :
         interests.is_complete() ? held.all() : std::vector<dataplane::Interest>()) {
        if (!added.contains(interest)) {
            held.remove(interest);
        }
    }
    for (const proto::Interest& removed : interests.removed()) {
        held.remove(parse_scoped(removed).value_or(dataplane::Interest{}));
    }
    return std::ranges::all_of(added, [&](const dataplane::Interest& interest) {
        if (held.bytes() <= interests_bytes_max) {
            held.add(interest, is_in_scope(interest.topic, entry.identity, self_.identity),
                     interests.version());
        }
        return held.bytes() <= interests_bytes_max;
    });
}

bool Directory::on_interests(RunId neighbour, const proto::Interests& interests, Time now) {
    const auto found = entries_.find(interests.run());
    if (found == entries_.end() || found->first == self_.run ||
        interests.version() <= found->second.told_version() ||
        interests.version() < found->second.interests_version) {
        return true;
    }
    Entry& entry = found->second;
    if (!interests.is_complete() &&
        (entry.is_recalled || interests.version() != entry.interests_version + 1)) {
        entry.version_heard_of = std::max(entry.version_heard_of, interests.version());
        request_interests(neighbour, interests.run(), entry, now);
        return true;
    }
    if (!apply(interests, entry)) {
        return false;
    }
    entry.interests_version = interests.version();
    entry.is_recalled = false;
    entry.next_request = {};
    news_.interests = true;
    proto::LinkMessage message;
    *message.mutable_interests() = interests;
    edges_.flood(message, neighbour);
    return true;
}

void Directory::change_own_interests(const LocalInterests::Changes& changes) {
    Entry& entry = entries_.at(self_.run);
    proto::LinkMessage message;
    proto::Interests& interests = *message.mutable_interests();
    for (const auto& [interest, is_present] : changes) {
        if (wire::scope_of(interest.topic) == wire::Scope::gateway) {
            continue;
        }
        if (is_present && entry.interests->add(interest, false, entry.interests_version + 1)) {
            encode(interest, *interests.add_added());
        } else if (!is_present && entry.interests->remove(interest)) {
            encode(interest, *interests.add_removed());
        }
    }
    if (interests.added_size() + interests.removed_size() > 0) {
        interests.set_run(self_.run);
        interests.set_version(++entry.interests_version);
        edges_.flood(message, 0);
    }
}

void Directory::on_holds(RunId neighbour, const proto::Holds& holds, Time now) {
    const auto found = entries_.find(holds.run());
    if (found != entries_.end() && holds.run() != self_.run &&
        holds.number() > found->second.holds.number()) {
        found->second.holds = holds;
        found->second.holds_lapse_at = holds.holds().empty() ? never : now + holds_lifetime;
        news_.interests = true;
        edges_.flood(message_of(holds), neighbour);
    }
}

void Directory::set_own_holds(proto::Holds holds, Time now) {
    Entry& own = entries_.at(self_.run);
    holds.set_run(self_.run);
    holds.set_number(own.holds.number() + 1);
    const auto fields_of = [](const proto::Holds::Hold& hold) {
        return std::tuple(hold.tenant(), hold.interest(), hold.depth());
    };
    if (now >= own.holds_lapse_at ||
        !std::ranges::equal(holds.holds(), own.holds.holds(), {}, fields_of, fields_of)) {
        own.holds_lapse_at = holds.holds().empty() ? never : now + holds_lifetime / 3;
        own.holds = std::move(holds);
        edges_.flood(message_of(own.holds), 0);
    }
}

proto::Remembered Directory::memory_of(RunId run, bool has_ended) const {
    const Entry& entry = entries_.at(run);
    proto::Remembered remembered;
    remembered.set_region(entry.identity.region);
    remembered.set_agent(entry.identity.agent);
    proto::Interests& interests = *remembered.mutable_interests();
    interests.set_run(has_ended ? ended_run_of(run) : run);
    interests.set_version(entry.interests_version);
    for (const dataplane::Interest& interest : entry.interests->all()) {
        if (is_in_scope(interest.topic, entry.identity, self_.identity) && !interest.taker &&
            wire::kind_of(interest.topic) == wire::Kind::topic &&
            (!has_ended || interest.claim == dataplane::Claim::durable)) {
            encode(interest, *interests.add_added());
        }
    }
    return remembered;
}

const Directory::Entry* Directory::recall(const proto::Remembered& remembered) {
    const proto::Interests& interests = remembered.interests();
    Entry* const entry =
        admit(interests.run(), {remembered.region(), remembered.agent(), {}, true});
    if (entry != nullptr) {
        apply(interests, *entry);
        entry->interests_version = interests.version();
        entry->is_recalled = true;
    }
    return entry;
}

bool Directory::note_published(RunId run, std::uint64_t topic) {
    const auto found = entries_.find(run);
    return found != entries_.end() && found->second.topics.add(topic);
}

// No renewal will come to mend a miss, so what is known to be missing is asked for again.
void Directory::review(Time now) {
    entries_.at(self_.run).vouched_at = now;
    view_.for_each_connected(self_.run, [&](RunId run, RunId first_hop) {
        Entry& entry = entries_.at(run);
        entry.vouched_at = now;
        if (edges_.find(first_hop) != nullptr) {
            ask_for_adverts(*entry.advert, first_hop);
            if (entry.version_heard_of > entry.told_version()) {
                request_interests(first_hop, run, entry, now);
            }
        }
        // Observers take a gateway whose advertisements stop for gone.
        if (now - entry.shown_at >= self_.config.net_route_advertise_interval + review_interval) {
            entry.shown_at = now - review_interval;
            output_.on_advert(*entry.advert);
        }
    });
    are_all_patient_ = std::ranges::all_of(entries_, [](const auto& entry) {
        return !entry.second.advert || entry.second.advert->is_patient();
    });
}

void Directory::ask_for_adverts(const proto::Advert& naming, RunId neighbour) {
    for (const proto::Advert::Edge& edge : naming.edges()) {
        const Entry* const named = find(edge.peer());
        if (named != nullptr
                ? !named->advert
                : entries_.size() < entries_max && std::ranges::count(ended_, edge.peer()) == 0) {
            proto::LinkMessage message;
            message.mutable_interests_wanted()->set_run(edge.peer());
            message.mutable_interests_wanted()->set_wants_advert(true);
            output_.send(neighbour, message);
        }
    }
}

void Directory::poll(Time now) {
    if (now >= next_review_) {
        next_review_ = now + review_interval;
        review(now);
    }
    gate_.poll(now, !are_all_patient_, [&](RunId neighbour, RunId run) {
        if (const Entry* const entry = find(run); entry != nullptr && entry->advert) {
            output_.send(neighbour, message_of(*entry, now));
        }
    });
    for (auto& [run, entry] : entries_) {
        if (now >= entry.holds_lapse_at && run == self_.run) {
            set_own_holds(entry.holds, now);
        } else if (now >= entry.holds_lapse_at) {
            entry.holds.clear_holds();
            entry.holds_lapse_at = never;
            news_.interests = true;
        }
        if (entry.advert && run != self_.run &&
            now - entry.vouched_at >= self_.config.net_route_stale) {
            entry.advert.reset();
            view_.erase(run);
            news_.view = true;
        }
    }
}

void Directory::forget(RunId run, bool is_over) {
    entries_.erase(run);
    view_.erase(run);
    news_.view = true;
    if (is_over) {
        ended_.push_back(run);
    }
    if (ended_.size() > entries_max) {
        ended_.pop_front();
    }
}

} // namespace trunkline::ctrl
