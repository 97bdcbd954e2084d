#include "ctrl/mesh/message_router.hh"

namespace trunkline::ctrl {
namespace {

constexpr Duration ping_timeout = std::chrono::seconds(5);

} // namespace

void MessageRouter::send(proto::RoutedMessage routed, std::span<const RunId> route) {
    routed.set_source(self_.run);
    routed.mutable_route()->Assign(route.begin(), route.end());
    forward(std::move(routed));
}

void MessageRouter::forward(proto::RoutedMessage routed) {
    const Edges::Edge* edge = edges_.find(routed.route(0));
    if (edge == nullptr || (routed.needs_lanes() && !edge->carries_data())) {
        ++undeliverable_;
        return;
    }
    routed.mutable_route()->erase(routed.route().begin());
    proto::LinkMessage message;
    *message.mutable_routed() = std::move(routed);
    output_.send(edge->neighbour.run, message);
}

void MessageRouter::reply(const proto::RoutedMessage& routed, proto::RoutedMessage answer) {
    std::vector<RunId> route(routed.trail().rbegin() + 1, routed.trail().rend());
    route.push_back(routed.source());
    send(std::move(answer), route);
}

void MessageRouter::ping(std::span<const RunId> route, Purpose purpose, Time now, Pinged done) {
    pings_.emplace(++last_ping_, Ping{now, std::move(done)});
    proto::RoutedMessage routed;
    routed.set_ping(last_ping_);
    routed.set_needs_lanes(purpose != Purpose::calls);
    routed.set_wakes(purpose == Purpose::spare);
    send(std::move(routed), route);
}

std::optional<proto::RoutedMessage> MessageRouter::receive(proto::RoutedMessage routed, Time now) {
    if (routed.route_size() + routed.trail_size() >= wire::ttl_initial) {
        ++undeliverable_;
        return std::nullopt;
    }
    routed.add_trail(self_.run);
    if (!routed.route().empty()) {
        forward(std::move(routed));
    } else if (routed.has_ping()) {
        proto::RoutedMessage answer;
        answer.set_needs_lanes(routed.needs_lanes());
        answer.set_wakes(routed.wakes());
        answer.mutable_pong()->set_id(routed.ping());
        *answer.mutable_pong()->mutable_trail() = routed.trail();
        reply(routed, std::move(answer));
    } else if (!routed.has_pong()) {
        return routed;
    } else if (const auto ping = pings_.extract(routed.pong().id())) {
        const auto& trail = routed.pong().trail();
        ping.mapped().done(Echo{now - ping.mapped().sent_at, {trail.begin(), trail.end()}});
    }
    return std::nullopt;
}

void MessageRouter::poll(Time now) {
    while (!pings_.empty() && now - pings_.begin()->second.sent_at >= ping_timeout) {
        pings_.extract(pings_.begin()).mapped().done(std::nullopt);
    }
}

} // namespace trunkline::ctrl
