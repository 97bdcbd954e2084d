#include "ctrl/mesh/mesh.hh"

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

constexpr Duration poll_interval = 25ms;
constexpr Duration idle_poll_interval = 100ms;

/// A pass over the routes takes about 1 µs for each gateway. Changes that come together share one.
constexpr Duration routing_spacing_per_gateway = 100us;

} // namespace

// No other gateway may see a version of our interests that lacks the durable ones.
void Mesh::restore(const Recollection& recollection) {
    durables_.restore(recollection.durables);
    durables_.on_summary(recollection.summary);
    directory_.change_own_interests(local_.take_changes());
    memory_.restore(recollection);
    if (!self_.earlier_topics.empty() && !recollection.durables.empty()) {
        crash_ = Crash::untold;
    }
    for (const dataplane::Command& resumption : recollection.resumptions) {
        output_.broadcast(resumption, nullptr);
    }
}

void Mesh::on_store(const storage::Summary& summary) {
    durables_.on_summary(summary);
    memory_.on_summary(summary);
}

void Mesh::reconfigure(Time now) {
    edges_.reconfigure(now);
    router_.reconfigure();
    is_table_stale_ = true;
}

void Mesh::on_linked(const Neighbour& neighbour, Time now) {
    edges_.add(neighbour, now);
    directory_.on_linked(neighbour, now);
    version_when_linked_[neighbour.run] = directory_.own().interests_version;
}

void Mesh::on_unlinked(RunId neighbour) {
    edges_.remove(neighbour);
    version_when_linked_.erase(neighbour);
    is_table_stale_ = true;
}

void Mesh::on_lanes(RunId neighbour, std::vector<dataplane::LaneRef> lanes) {
    edges_.set_lanes(neighbour, std::move(lanes));
    is_table_stale_ = true;
}

bool Mesh::on_message(RunId neighbour, const proto::LinkMessage& message, Time now) {
    if (message.has_advert()) {
        return directory_.on_advert(neighbour, message.advert(), now);
    }
    if (message.has_interests()) {
        return directory_.on_interests(neighbour, message.interests(), now);
    }
    if (message.has_interests_wanted()) {
        directory_.on_wanted(neighbour, message.interests_wanted(), now);
    } else if (message.has_holds()) {
        directory_.on_holds(neighbour, message.holds(), now);
    } else if (message.has_forget()) {
        memory_.on_forget(neighbour, message);
    } else if (message.has_routed()) {
        if (message.routed().wakes()) {
            edges_.wake(neighbour, now);
        }
        std::optional<proto::RoutedMessage> routed = message_router_.receive(message.routed(), now);
        if (routed && (routed->has_applied() || routed->has_ask_applied())) {
            confirmations_.on_routed(*routed);
        } else if (routed && routed->has_departure_applied()) {
            departures_.on_confirmed(routed->source(), routed->departure_applied());
        } else if (routed) {
            output_.on_routed(std::move(*routed));
        }
    } else if (const RunId run = message.goodbye().run();
               run != self_.run && directory_.find(run) != nullptr) {
        peers_.on_goodbye(run, message.goodbye().lost_nothing());
        edges_.flood(message, neighbour);
    }
    return true;
}

void Mesh::on_subscribed(unsigned worker, const dataplane::notice::Subscribed& subscribed,
                         std::string_view filter) {
    const std::string_view selector = filter.substr(0, subscribed.selector_bytes);
    const std::string name(filter.substr(selector.size() + subscribed.pattern_bytes));
    if (subscribed.purpose >= dataplane::notice::Purpose::removal) {
        return durables_.request(worker, subscribed, {subscribed.tenant, name}, selector);
    }
    const bool drops = subscribed.when_behind == wire::WhenBehind::drop || subscribed.is_durable();
    dataplane::Interest interest{
        subscribed.tenant,
        std::string(subscribed.topic.view()),
        subscribed.shard,
        drops ? dataplane::Claim::drop : dataplane::Claim::wait,
        std::string(selector),
        std::string(filter.substr(selector.size(), subscribed.pattern_bytes))};
    interest.maker = subscribed.maker;
    std::optional<dataplane::Interest> in_retained;
    if (subscribed.taking.role != wire::Taking::Role::none) {
        const bool is_retroactive = subscribed.taking.role == wire::Taking::Role::retroactive;
        (is_retroactive ? in_retained.emplace(interest) : interest).taker = {
            subscribed.taking, {worker, subscribed.number}, subscribed.made_at_ms};
    }
    local_.add(subscribed.key,
               {worker, subscribed.number, std::move(interest), subscribed.wants_adverts,
                subscribed.purpose, name, std::move(in_retained)});
    confirmations_.add(subscribed.key);
}

void Mesh::on_unsubscribed(dataplane::SubscriptionKey key) {
    holds_.set(key, 0);
    durables_.on_unsubscribed(key);
    local_.remove(key);
    confirmations_.remove(key);
}

void Mesh::on_published(const dataplane::notice::Published& published) {
    if (directory_.note_published(published.run, published.topic) && published.run == self_.run) {
        output_.on_published(published.topic);
    }
}

Time Mesh::poll(Time now) {
    edges_.poll(now, [this](RunId neighbour) {
        const Directory::Entry* const entry = directory_.find(neighbour);
        return entry != nullptr && entry->advert && entry->advert->edges_size() < 2;
    });
    departures_.poll(now);
    advertiser_.poll(now, is_joining_);
    message_router_.poll(now);
    if (now < next_routing_) {
        return std::min(next_routing_, now + poll_interval);
    }
    next_routing_ = now + routing_spacing_per_gateway * peers_.all().size();
    route(now);
    return now + (edges_.are_idle(now) && !is_joining_ ? idle_poll_interval : poll_interval);
}

void Mesh::route(Time now) {
    inference_.poll(now);
    directory_.poll(now);

    std::vector<RunId> hops_with_data;
    for (const auto& [run, edge] : edges_.all()) {
        if (edge.carries_data()) {
            hops_with_data.push_back(run);
        }
    }
    const Directory::News news = directory_.take_news();
    is_table_stale_ |=
        std::exchange(hops_with_data_, hops_with_data) != hops_with_data || news.interests;
    is_table_stale_ |= router_.poll(now, news.view);
    is_table_stale_ |= peers_.poll(now, news.view);
    const std::vector<RunId> no_route;
    for (const auto& [run, peer] : peers_.all()) {
        spares_.follow(run, peer.reach == dataplane::Reach::routed ? peer.path : no_route,
                       *peer.traffic, now);
    }
    is_table_stale_ |= spares_.poll(now, news.view);
    is_table_stale_ |= directory_.temporaries().has_changes();
    memory_.poll(now);
    if (is_joining_ && has_joined(now) && durables_.is_ready() && crash_ == Crash::none) {
        is_joining_ = false;
        is_table_stale_ = true;
    }

    // One table at a time: changes that come meanwhile share the next.
    if (is_table_stale_ && !is_installing_) {
        install_table(now);
    }
    if (!is_table_stale_) {
        departures_.answer_others();
    }
    if (!is_joining_) {
        confirmations_.poll(now);
    }
}

// A neighbour sends all its advertisements before any interests, so by then no peer is unknown.
bool Mesh::has_joined(Time now) {
    join_by_ = std::min(join_by_, now + self_.config.subscribe_timeout);
    const auto is_peer = [this](const auto& edge) {
        const auto peer = peers_.all().find(edge.first);
        return edge.second.neighbour.is_inferred ||
               (peer != peers_.all().end() && peer->second.was_reached);
    };
    const auto has_told_interests = [this](const auto& peer) {
        const Directory::Entry& entry = *directory_.find(peer.first);
        return entry.told_version() > 0 ||
               (entry.is_recalled && !entry.advert && edges_.find(peer.first) == nullptr);
    };
    return now >= join_by_ ||
           (!output_.awaits_links() && std::ranges::all_of(edges_.all(), is_peer) &&
            std::ranges::all_of(peers_.all(), has_told_interests));
}

void Mesh::install_table(Time now) {
    auto table = std::make_shared<dataplane::ForwardingTable>(peers_.build_table());
    table->self = dataplane::NodeName(self_.identity.node());
    for (dataplane::Destination& destination : table->destinations) {
        destination.spares = spares_.table_for(destination.run);
    }
    table->hedges = self_.config.net_hedging;
    table->twin_topics = self_.config.net_twin_topics;
    table->serial = ++tables_made_;
    table->is_joining = is_joining_;
    table->by_worker = local_.by_worker();
    directory_.change_own_interests(local_.take_changes());
    table->durables = durables_.table(*directory_.own().interests);
    table->has_durables = table->durables && (table->has_durables || !table->durables->all.empty());
    table->holds = holds_.update(now);
    confirmations_.on_table_sent(table->serial, now);
    is_table_stale_ = false;
    is_installing_ = true;
    const bool has_durables_in_force = table->durables != nullptr;
    output_.install(std::move(table));
    if (crash_ == Crash::untold && has_durables_in_force) {
        tell_durables_of_crash();
    }
    if (directory_.temporaries().has_changes()) {
        output_.broadcast(directory_.temporaries().take_changes(), nullptr);
    }
}

// Frames that were published here may have reached other subscribers, and not the disk. The gap
// must come before the first that this run publishes.
void Mesh::tell_durables_of_crash() {
    crash_ = Crash::being_told;
    const TopicSet& topics = self_.earlier_topics;
    const dataplane::NodeName name(self_.identity.node());
    output_.broadcast(dataplane::command::Announce{.gap = {wire::GapCause::origin_lost, 0, name},
                                                   .scope_min = wire::Scope::gateway,
                                                   .topics = {topics.begin(), topics.end()},
                                                   .is_for_durables_only = true},
                      [this](auto /*results*/) { crash_ = Crash::none; });
}

void Mesh::on_installed() {
    is_installing_ = false;
    confirmations_.on_table_installed();
}

bool Mesh::is_in_step(RunId neighbour) const {
    const Edges::Edge* edge = edges_.find(neighbour);
    const auto peer = peers_.all().find(neighbour);
    return edge != nullptr && edge->carries_data() && peer != peers_.all().end() &&
           peer->second.reach == dataplane::Reach::routed &&
           confirmations_.is_in_step(neighbour, version_when_linked_.at(neighbour));
}

std::string Mesh::name_of(RunId run) const {
    const Directory::Entry* entry = directory_.find(run);
    return entry != nullptr ? entry->name : "?";
}

std::vector<std::string> Mesh::names_of(std::span<const RunId> runs) const {
    std::vector<std::string> names(runs.size());
    std::ranges::transform(runs, names.begin(), [this](RunId run) { return name_of(run); });
    return names;
}

void Mesh::ping(const std::string& name, Time now, const std::function<void(PingResult)>& done) {
    const std::optional<RunId> run = peers_.named(name);
    const routing::Path* path = run ? router_.path_to(*run) : nullptr;
    if (name == directory_.own().name) {
        done({.hops = {name}});
    } else if (path == nullptr) {
        done({.error = name + " is unreachable"});
    } else {
        message_router_.ping(
            path->hops, MessageRouter::Purpose::calls, now, [this, name, done](const auto& echo) {
                done(echo
                         ? PingResult{.round_trip = echo->round_trip, .hops = names_of(echo->trail)}
                         : PingResult{.error = "no answer from " + name});
            });
    }
}

} // namespace trunkline::ctrl
