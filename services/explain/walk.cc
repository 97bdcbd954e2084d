#include "services/explain/walk.hh"

#include "gateway/admin/status_remote.hh"
#include "gateway/clients/clients.hh"

namespace trunkline::gateway::explain {
namespace {

/// So a slice has 500 subscriptions at most, and fewer if their selectors are long.
constexpr std::ptrdiff_t slice_bytes = 512 * kib;
constexpr std::ptrdiff_t bytes_per_look = kib;

std::shared_ptr<const Site> site_of(const Host& host, wire::RunId run,
                                    const RemoteSubscriptions& remote) {
    const bool is_near = remote.entry.identity.region == host.identity.region;
    Site site{.run = run,
              .node = remote.entry.name,
              .scope_min = is_near ? wire::Scope::region : wire::Scope::global,
              .reach = remote.peer.reach,
              .is_closing = remote.peer.leaving == ctrl::Leaving::closing,
              .is_waited_for = !remote.peer.sheds && !remote.peer.is_heir};
    if (site.reach == dataplane::Reach::routed) {
        for (const wire::RunId hop : remote.peer.path) {
            site.path.push_back(host.core.name_of(hop));
        }
    }
    return std::make_shared<Site>(std::move(site));
}

} // namespace

Walk::Walk(const Host& host, Sight sight)
    : host_(host), sight_(std::move(sight)),
      here_(std::make_shared<Site>(Site{host.dataplane.settings().run, host.identity.node()})) {}

/// `visit(key, value)` returns false to end it early.
bool Walk::go_through(const auto& map, auto& next_key, auto visit) {
    for (auto next = map.lower_bound(next_key); next != map.end(); ++next) {
        if (room_ <= 0) {
            next_key = next->first;
            return false;
        }
        room_ -= bytes_per_look;
        if (!visit(next->first, *next->second)) {
            break;
        }
    }
    return true;
}

std::vector<Candidate> Walk::next_slice() {
    room_ = slice_bytes;
    if (stage_ == Stage::clients && take_clients()) {
        stage_ = Stage::durables;
    }
    if (stage_ == Stage::durables && take_durables()) {
        stage_ = Stage::peers;
    }
    if (stage_ == Stage::peers && take_peers()) {
        stage_ = Stage::over;
    }
    return std::exchange(slice_, {});
}

bool Walk::is_past(dataplane::TenantId tenant) const {
    return tenant != sight_.only_tenant_id.value_or(tenant);
}

// A superuser's subscription in a tenant's topics gets that tenant's frames, but has no name there.
std::string Walk::name_of(dataplane::TaskId client) const {
    const std::shared_ptr<const Principal> principal = host_.clients.principal_of(client);
    if (!principal) {
        return here_->node;
    }
    return is_past(principal->access.tenant_id) ? "" : principal->name;
}

Candidate& Walk::add(std::shared_ptr<const Site> site, const dataplane::Interest& interest,
                     ctrl::FilterRef filter) {
    room_ -= std::ssize(interest.selector) + std::ssize(interest.pattern);
    slice_.push_back({std::move(site), interest, std::move(filter), tenants_.of(interest.tenant),
                      subscription_kind_of(interest)});
    return slice_.back();
}

// The reader of a durable subscription is left to that.
bool Walk::take_clients() {
    const auto take = [this](dataplane::SubscriptionKey key, const auto& subscription) {
        const dataplane::Interest& interest = subscription.interest;
        if (subscription.is_accepted && subscription.purpose == dataplane::notice::Purpose::plain &&
            sight_.shows(interest.tenant, interest.topic)) {
            add(here_, interest, subscription.filter).client = name_of(key.client);
        }
        return true;
    };
    return go_through(host_.core.subscriptions(), next_client_, take);
}

bool Walk::take_durables() {
    const auto take = [this](const auto& name, const auto& durable) {
        if (sight_.shows(name.first, durable.interest.topic)) {
            Candidate& added = add(here_, durable.interest, durable.filter);
            added.durable_name = name.second;
            added.has_reader = durable.reader.has_value();
            added.client = durable.reader ? name_of(durable.reader->client) : "";
        }
        return !is_past(name.first);
    };
    return go_through(host_.core.durable_subscriptions(), next_durable_, take);
}

bool Walk::take_peers() {
    const auto& peers = host_.core.peers();
    for (auto next = peers.lower_bound(next_peer_); next != peers.end(); ++next) {
        if (std::exchange(next_peer_, next->first) != next->first) {
            next_interest_ = {first_tenant_};
        }
        if (room_ <= 0 || !take_peer(next->first)) {
            return false;
        }
        room_ -= bytes_per_look;
    }
    return true;
}

bool Walk::take_peer(wire::RunId run) {
    const RemoteSubscriptions remote(host_.core, run);
    const std::shared_ptr<const Site> site = site_of(host_, run, remote);
    const auto take = [&](const dataplane::Interest& interest, const auto& entry) {
        if (sight_.shows(interest.tenant, interest.topic) && remote.is_subscription(interest)) {
            add(site, interest, entry.filter).has_reader =
                interest.claim == dataplane::Claim::durable && remote.has_reader(interest);
        }
        return !is_past(interest.tenant);
    };
    return go_through(remote.interests, next_interest_, take);
}

} // namespace trunkline::gateway::explain
