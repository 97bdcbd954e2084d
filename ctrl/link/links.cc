#include "ctrl/link/links.hh"

#include "ctrl/log.hh"
#include "tls/random.hh"

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

constexpr Duration redial_first = 100ms;
constexpr std::size_t links_max = 1024;

/// A link that fails sooner counts as a failed dial, so that a flapping one backs off too.
constexpr Duration stable_after = 1s;

} // namespace

Links::Links(const Host& host, Mesh& mesh, std::function<void()> on_change)
    : host_(host), mesh_(mesh), on_change_(std::move(on_change)),
      greeter_(host, [this](const Greeting& greeting) { on_accepted(greeting); }) {
    std::vector<HostPort> targets = host.config.regional_peers;
    if (host.config.global_controller_host) {
        targets.push_back(*host.config.global_controller_host);
    }
    for (const HostPort& target : targets) {
        if (std::ranges::find(dials_, target, &Dial::target) == dials_.end()) {
            dials_.push_back(
                {target, Backoff(redial_first, host.config.redial_max, tls::random_u64())});
        }
    }
}

void Links::poll(Time now) {
    for (const auto& [id, link] : links_) {
        link->poll(now);
    }
    std::erase_if(links_,
                  [](const auto& entry) { return entry.second->state() == Link::State::closed; });
    std::erase_if(neighbours_, [this](const auto& entry) {
        return entry.second.link == nullptr && mesh_.find(entry.first) == nullptr &&
               neighbours_.size() > links_max;
    });
    for (Dial& dial : dials_) {
        if (dial.link == 0 && link_to(dial.peer) == nullptr && dial.backoff.is_due(now)) {
            start_dial(dial);
        }
    }
}

Link* Links::link_to(const std::string& peer) const {
    const auto found = neighbours_.find(peer);
    return found != neighbours_.end() ? found->second.link : nullptr;
}

void Links::start_dial(Dial& dial) {
    dial.link = tls::random_u64() | 1U;
    greeter_.dial(dial.target, Link::opening_hello(host_, dial.link),
                  [this, &dial](const Greeting& greeting) {
                      const std::string error =
                          greeting.error.empty() ? fault_in(greeting) : greeting.error;
                      if (error.empty()) {
                          dial.peer = greeting.peer.node();
                          open(dial.link, greeting, dial.target);
                      } else {
                          fail_dial(dial, error);
                      }
                  });
}

void Links::fail_dial(Dial& dial, const std::string& error) {
    dial.link = 0;
    dial.backoff.fail(Clock::now());
    (std::exchange(dial.last_error, error) == error ? log::debug : log::warn)(
        "cannot link to " + dial.target.to_string() + ": " + error);
}

std::string Links::fault_in(const Greeting& greeting) const {
    if (greeting.peer.node() == host_.identity.node()) {
        return greeting.hello.run() == host_.dataplane.settings().run
                   ? "that is this gateway's own address"
                   : "both gateways are named " + greeting.peer.node() +
                         "; each needs a certificate of its own";
    }
    return links_.size() < links_max
               ? ""
               : host_.identity.node() + " has reached its limit of 1024 links";
}

void Links::on_accepted(const Greeting& greeting) {
    const std::uint64_t id = greeting.hello.link();
    const auto found = links_.find(id);
    std::string fault;
    if (greeting.hello.purpose() == proto::Hello::LIVENESS) {
        fault = found == links_.end() ? fault_in(greeting) : "that link is open already";
    } else if (found == links_.end() || found->second->target() ||
               found->second->peer() != greeting.peer) {
        fault = "no such link";
    } else {
        found->second->accept(greeting);
        return;
    }
    if (fault.empty()) {
        greeter_.answer(*greeting.connection, Link::opening_hello(host_, id));
        open(id, greeting, std::nullopt);
    } else {
        Greeter::refuse(*greeting.connection, fault);
    }
}

void Links::open(std::uint64_t id, const Greeting& greeting, std::optional<HostPort> target) {
    const auto link = std::make_shared<Link>(host_, greeter_, static_cast<LinkObserver&>(*this), id,
                                             greeting, std::move(target));
    links_.emplace(id, link);
    const auto neighbour = neighbours_.find(greeting.peer.node());
    link->start(neighbour != neighbours_.end() ? neighbour->second.lost_link : 0);
    on_change_();
}

bool Links::should_adopt(const Link& link, std::uint64_t peer_lost_link) {
    const Link* current = link_to(link.peer().node());
    return current == nullptr || current->id() == peer_lost_link ||
           current->peer_hello().run() != link.peer_hello().run();
}

void Links::on_adopted(Link& link) {
    Neighbour& neighbour = neighbours_[link.peer().node()];
    if (neighbour.link != nullptr) {
        neighbour.link->close("a new link replaces it");
    }
    neighbour.link = &link;
    neighbour.linked_at = Clock::now();
}

void Links::on_ready(Link& link) {
    log::info("linked to " + link.peer().node() + " at " + link.address());
    mesh_.on_linked(link.peer(), link.peer_hello().run(), Clock::now());
    on_change_();
}

void Links::on_message(Link& link, const proto::LinkMessage& message) {
    if (!mesh_.on_message(link.peer().node(), message)) {
        link.close("it sent malformed interests, or more than a gateway may have");
    }
    on_change_();
}

void Links::on_lanes_changed(Link& link) {
    mesh_.on_lanes(link.peer().node(), link.lanes().set().table(), Clock::now());
    on_change_();
}

void Links::on_closed(Link& link) {
    const std::string peer = link.peer().node();
    const Time now = Clock::now();
    bool was_stable = false;
    if (link.was_adopted()) {
        log::warn("lost the link to " + peer + ": " + link.close_reason());
        Neighbour& neighbour = neighbours_.at(peer);
        was_stable = now - neighbour.linked_at >= stable_after;
        neighbour.link = nullptr;
        neighbour.lost_link = link.id();
        neighbour.last_error = link.close_reason();
        neighbour.earlier_bytes.sent += link.lanes().bytes().sent;
        neighbour.earlier_bytes.received += link.lanes().bytes().received;
        mesh_.on_unlinked(peer, now);
    }
    for (Dial& dial : dials_) {
        if (was_stable && dial.peer == peer) {
            dial.backoff.reset();
        }
        if (dial.link == link.id()) {
            dial.link = 0;
            dial.last_error = link.close_reason();
            dial.backoff.fail(now);
        }
    }
    on_change_();
}

void Links::on_lane_up(dataplane::TaskId task) {
    for (const auto& [id, link] : links_) {
        if (link->state() == Link::State::ready && link->lanes().on_up(task)) {
            return;
        }
    }
}

void Links::send(const std::string& peer, const proto::LinkMessage& message) {
    if (Link* link = link_to(peer)) {
        link->send(message);
    }
}

void Links::say_goodbye(bool lost_nothing) {
    for (const auto& [peer, neighbour] : neighbours_) {
        if (neighbour.link != nullptr) {
            neighbour.link->say_goodbye(lost_nothing);
        }
    }
}

Status::Link Links::describe(const std::string& peer, const Neighbour& neighbour) const {
    Status::Link status{.peer = peer,
                        .state = "unreachable",
                        .bytes_sent = neighbour.earlier_bytes.sent,
                        .bytes_received = neighbour.earlier_bytes.received,
                        .last_error = neighbour.last_error};
    if (neighbour.link == nullptr) {
        return status;
    }
    const Link& link = *neighbour.link;
    const LinkLanes& lanes = link.lanes();
    status.state = lanes.set().is_complete() && mesh_.is_in_step(peer) ? "up" : "connecting";
    status.address = link.address();
    status.was_dialled = link.target().has_value();
    status.transport_note = lanes.transport_note();
    status.round_trip = link.round_trip();
    status.lanes_wanted = lanes.set().wanted();
    status.bytes_sent += lanes.bytes().sent;
    status.bytes_received += lanes.bytes().received;
    if (!lanes.last_error().empty()) {
        status.last_error = lanes.last_error();
    }
    for (const auto& [serial, lane] : lanes.set().lanes()) {
        if (lane.is_up && !lane.is_closing) {
            status.lanes.push_back({lane.index, name_of(lane.transport), lane.task->worker});
        }
    }
    std::ranges::sort(status.lanes, {}, &Status::Lane::index);
    return status;
}

void Links::describe(Status& status, Time now) const {
    for (const auto& [peer, neighbour] : neighbours_) {
        status.links.push_back(describe(peer, neighbour));
    }
    for (const Dial& dial : dials_) {
        const bool is_linked = link_to(dial.peer) != nullptr;
        const bool is_waiting = !is_linked && dial.link == 0;
        status.dials.push_back(
            {dial.target.to_string(),
             is_linked    ? "linked"
             : is_waiting ? "waiting"
                          : "connecting",
             dial.peer, dial.backoff.failures(),
             is_waiting ? std::max(dial.backoff.retry_at() - now, Duration{}) : Duration{},
             dial.last_error});
    }
}

} // namespace trunkline::ctrl
