#include "ctrl/mesh/message_router.hh"

namespace trunkline::ctrl {
namespace {

constexpr Duration ping_timeout = std::chrono::seconds(5);

} // namespace

void Courier::send(proto::Letter letter, std::span<const RunId> route) {
    letter.set_source(self_.run);
    letter.mutable_route()->Assign(route.begin(), route.end());
    forward(std::move(letter));
}

void Courier::forward(proto::Letter letter) {
    const Edges::Edge* edge = edges_.find(letter.route(0));
    if (edge == nullptr || (letter.needs_lanes() && !edge->carries_data())) {
        ++undeliverable_;
        return;
    }
    letter.mutable_route()->erase(letter.route().begin());
    proto::LinkMessage message;
    *message.mutable_letter() = std::move(letter);
    output_.send(edge->neighbour.run, message);
}

void Courier::reply(const proto::Letter& letter, proto::Letter answer) {
    std::vector<RunId> route(letter.trail().rbegin() + 1, letter.trail().rend());
    route.push_back(letter.source());
    send(std::move(answer), route);
}

void Courier::ping(std::span<const RunId> route, bool needs_lanes, Time now, Pinged done) {
    pings_.emplace(++last_ping_, Ping{now, std::move(done)});
    proto::Letter letter;
    letter.set_ping(last_ping_);
    letter.set_needs_lanes(needs_lanes);
    send(std::move(letter), route);
}

std::optional<proto::Letter> Courier::receive(proto::Letter letter, Time now) {
    if (letter.route_size() + letter.trail_size() >= wire::ttl_initial) {
        ++undeliverable_;
        return std::nullopt;
    }
    letter.add_trail(self_.run);
    if (!letter.route().empty()) {
        forward(std::move(letter));
    } else if (letter.has_ping()) {
        proto::Letter answer;
        answer.set_needs_lanes(letter.needs_lanes());
        answer.mutable_pong()->set_id(letter.ping());
        *answer.mutable_pong()->mutable_trail() = letter.trail();
        reply(letter, std::move(answer));
    } else if (!letter.has_pong()) {
        return letter;
    } else if (const auto ping = pings_.extract(letter.pong().id())) {
        const auto& trail = letter.pong().trail();
        ping.mapped().done(Echo{now - ping.mapped().sent_at, {trail.begin(), trail.end()}});
    }
    return std::nullopt;
}

void Courier::poll(Time now) {
    while (!pings_.empty() && now - pings_.begin()->second.sent_at >= ping_timeout) {
        pings_.extract(pings_.begin()).mapped().done(std::nullopt);
    }
}

} // namespace trunkline::ctrl
