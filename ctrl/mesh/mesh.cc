#include "ctrl/mesh/mesh.hh"

namespace trunkline::ctrl {
namespace {

using dataplane::Reach;

constexpr std::size_t nodes_max = 2048;
constexpr std::size_t interests_per_node_max = 1U << 20U;

std::optional<dataplane::Interest> parse(const proto::Interest& interest) {
    if (!wire::topic_error(interest.topic()).empty() || interest.shard_count() > wire::shards_max ||
        interest.shard_index() >= interest.shard_count()) {
        return std::nullopt;
    }
    return dataplane::Interest{interest.topic(),
                               {static_cast<std::uint16_t>(interest.shard_index()),
                                static_cast<std::uint16_t>(interest.shard_count())}};
}

dataplane::Gap loss_of(const std::string& origin) {
    return {wire::GapCause::origin_lost, 0, dataplane::NodeName(origin)};
}

} // namespace

Mesh::Mesh(Settings settings, Output& output)
    : settings_(std::move(settings)), output_(output), local_(settings_.workers) {}

const Mesh::Node* Mesh::find(const std::string& name) const {
    const auto found = nodes_.find(name);
    return found != nodes_.end() ? &found->second : nullptr;
}

bool Mesh::is_in_step(const std::string& peer) const {
    const Node* node = find(peer);
    return node != nullptr && node->version_installed > 0 && node->version_confirmed > 0;
}

void Mesh::on_linked(const tls::Identity& peer, wire::RunId run, Time now) {
    const std::string name = peer.node();
    if (const Node* known = find(name); known != nullptr && known->run != run) {
        end_run(name, false);
    }
    if (!nodes_.contains(name)) {
        forget_oldest();
        nodes_.emplace(name, Node{.identity = peer,
                                  .run = run,
                                  .no_route_since = now,
                                  .traffic = std::make_shared<dataplane::PeerTraffic>()});
    }
    Node& node = nodes_.at(name);
    node.is_linked = true;
    send_interests(node, local_.all(), true);
    is_table_stale_ = true;
}

void Mesh::on_unlinked(const std::string& peer, Time now) {
    on_lanes(peer, {}, now);
    if (const auto found = nodes_.find(peer); found != nodes_.end()) {
        Node& node = found->second;
        node.is_linked = false;
        node.version_received = node.version_installing = node.version_installed = 0;
        node.version_confirmed = 0;
    }
}

void Mesh::on_lanes(const std::string& peer, std::vector<dataplane::LaneRef> lanes, Time now) {
    const auto found = nodes_.find(peer);
    if (found == nodes_.end() || found->second.lanes == lanes) {
        return;
    }
    Node& node = found->second;
    if (lanes.empty()) {
        node.reach = Reach::interrupted;
        node.no_route_since = now;
    } else if (std::exchange(node.reach, Reach::routed) == Reach::abandoned) {
        node.interest_set = nullptr;
        proto::LinkMessage message;
        message.mutable_missed();
        output_.send(peer, message);
    }
    node.lanes = std::move(lanes);
    is_table_stale_ = true;
}

bool Mesh::on_message(const std::string& peer, const proto::LinkMessage& message) {
    const auto found = nodes_.find(peer);
    if (found == nodes_.end()) {
        return true;
    }
    if (message.has_interests()) {
        return on_interests(found->second, message.interests());
    }
    if (message.has_interests_applied()) {
        found->second.version_confirmed = message.interests_applied().version();
    } else if (message.has_missed()) {
        output_.announce(loss_of(peer));
    } else if (message.has_goodbye()) {
        end_run(peer, message.goodbye().lost_nothing());
    }
    return true;
}

bool Mesh::on_interests(Node& node, const proto::Interests& interests) {
    node.interest_set = nullptr;
    node.version_received = interests.version();
    is_table_stale_ = true;
    if (interests.is_complete()) {
        node.interests.clear();
    }
    for (const proto::Interest& removed : interests.removed()) {
        node.interests.erase(parse(removed).value_or(dataplane::Interest{}));
    }
    for (const proto::Interest& added : interests.added()) {
        std::optional<dataplane::Interest> interest = parse(added);
        if (!interest || node.interests.size() == interests_per_node_max) {
            return false;
        }
        if (is_in_scope(interest->topic, node)) {
            node.interests.insert(std::move(*interest));
        }
    }
    return true;
}

void Mesh::end_run(const std::string& name, bool lost_nothing) {
    if (!lost_nothing && nodes_.at(name).reach != Reach::abandoned) {
        output_.announce(loss_of(name));
    }
    nodes_.erase(name);
    is_table_stale_ = true;
}

void Mesh::forget_oldest() {
    if (nodes_.size() >= nodes_max) {
        const auto oldest = std::ranges::min_element(nodes_, {}, [](const auto& entry) {
            return entry.second.is_linked ? never : entry.second.no_route_since;
        });
        end_run(std::string(oldest->first), false);
    }
}

bool Mesh::is_in_scope(std::string_view topic, const Node& node) const {
    const wire::Scope scope = wire::scope_of(topic);
    return scope == wire::Scope::global ||
           (scope == wire::Scope::region && node.identity.region == settings_.identity.region);
}

void Mesh::send_interests(const Node& node, const LocalInterests::Changes& changes,
                          bool is_complete) {
    proto::LinkMessage message;
    proto::Interests& interests = *message.mutable_interests();
    interests.set_version(version_);
    interests.set_is_complete(is_complete);
    for (const auto& [interest, is_present] : changes) {
        if (is_in_scope(interest.topic, node)) {
            proto::Interest& encoded =
                is_present ? *interests.add_added() : *interests.add_removed();
            encoded.set_topic(interest.topic);
            encoded.set_shard_index(interest.shard.index);
            encoded.set_shard_count(interest.shard.count);
        }
    }
    output_.send(node.identity.node(), message);
}

void Mesh::on_subscribed(unsigned worker, const dataplane::notice::Subscribed& subscribed,
                         Time now) {
    local_.add(
        subscribed.key,
        {worker, {std::string(subscribed.topic.view()), subscribed.shard}, subscribed.when_behind});
    unconfirmed_.push_back(
        {subscribed.key, 0, tables_sent_ + 1, now + settings_.subscribe_timeout});
    is_table_stale_ = true;
}

void Mesh::on_unsubscribed(dataplane::SubscriptionKey key) {
    local_.remove(key);
    unconfirmed_.remove_if(
        [&](const Unconfirmed& subscription) { return subscription.key == key; });
    is_table_stale_ = true;
}

void Mesh::poll(Time now) {
    for (auto& [name, node] : nodes_) {
        age(node, now);
    }
    // One table at a time: changes that come meanwhile share the next.
    if (is_table_stale_ && tables_installed_ == tables_sent_) {
        install_table();
    }
    unconfirmed_.remove_if(
        [&](const Unconfirmed& subscription) { return try_confirm(subscription, now); });
}

void Mesh::age(Node& node, Time now) {
    const Duration without_route = now - node.no_route_since;
    if (node.reach == Reach::interrupted && without_route >= settings_.unreachable_after) {
        node.reach = Reach::unreachable;
        is_table_stale_ = true;
    } else if (node.reach == Reach::unreachable &&
               without_route >= settings_.unreachable_after + settings_.session_wait) {
        node.reach = Reach::abandoned;
        node.interest_set = nullptr;
        is_table_stale_ = true;
        output_.announce(loss_of(node.identity.node()));
    }
}

void Mesh::install_table() {
    auto table = std::make_shared<dataplane::ForwardingTable>();
    for (auto& [name, node] : nodes_) {
        if (!node.interest_set) {
            node.interest_set = node.reach == Reach::abandoned
                                    ? std::make_shared<dataplane::InterestSet>()
                                    : dataplane::InterestSet::of(node.interests);
        }
        node.version_installing = node.version_received;
        table->destinations.push_back({node.run, dataplane::NodeName(name), node.reach, node.lanes,
                                       node.interest_set, node.traffic});
    }
    std::ranges::sort(table->destinations, {}, &dataplane::Destination::run);
    table->by_worker = local_.by_worker();

    if (const LocalInterests::Changes changes = local_.take_changes(); !changes.empty()) {
        ++version_;
        for (const auto& [name, node] : nodes_) {
            send_interests(node, changes, false);
        }
    }
    ++tables_sent_;
    for (Unconfirmed& subscription : unconfirmed_) {
        subscription.version = subscription.table == tables_sent_ ? version_ : subscription.version;
    }
    is_table_stale_ = false;
    output_.install(std::move(table));
}

void Mesh::on_installed() {
    ++tables_installed_;
    for (auto& [name, node] : nodes_) {
        if (std::exchange(node.version_installed, node.version_installing) !=
            node.version_installing) {
            proto::LinkMessage message;
            message.mutable_interests_applied()->set_version(node.version_installed);
            output_.send(name, message);
        }
    }
}

bool Mesh::try_confirm(const Unconfirmed& subscription, Time now) {
    if (tables_installed_ < subscription.table) {
        return false;
    }
    const LocalInterests::Subscription& terms = local_.subscriptions().at(subscription.key);
    std::string missing;
    for (const auto& [name, node] : nodes_) {
        if (node.version_confirmed >= subscription.version || node.reach == Reach::abandoned ||
            !is_in_scope(terms.interest.topic, node)) {
            continue;
        }
        if ((node.is_linked || node.reach == Reach::interrupted) && now < subscription.deadline) {
            return false;
        }
        missing.append(missing.empty() ? "" : ",").append(name);
    }
    output_.confirm(terms.worker, subscription.key, std::move(missing));
    return true;
}

} // namespace trunkline::ctrl
