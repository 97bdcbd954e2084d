#include "ctrl/link/links.hh"

#include "base/event/log.hh"
#include "base/os/random.hh"
#include "ctrl/link/addresses.hh"

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

constexpr Duration redial_first = 100ms;
constexpr std::size_t links_max = 1024;

/// A link that fails sooner counts as a failed dial, so that a flapping one backs off too.
constexpr Duration stable_after = 1s;

} // namespace

Links::Links(const Host& host, Mesh& mesh, const std::filesystem::path& state_dir,
             std::function<void()> on_change)
    : host_(host), mesh_(mesh), on_change_(std::move(on_change)),
      opener_(host, [this](const OpenedConnection& opened) { on_accepted(opened); }),
      neighbours_(state_dir / "neighbours", host.setup) {
    list_dials();
}

void Links::list_dials() {
    const Config& config = host_.config;
    const std::vector<HostPort> targets = configured_peers(config);
    for (auto next = dials_.begin(); next != dials_.end();) {
        if (const auto dial = next++; std::ranges::count(targets, dial->target) == 0) {
            drop(*dial);
            dials_.erase(dial);
        }
    }
    for (const HostPort& target : targets) {
        if (std::ranges::find(dials_, target, &Dial::target) == dials_.end()) {
            dials_.push_back({target, Backoff(redial_first, config.redial_max, random_u64())});
        }
    }
}

// A link that the peer has dialled is the peer's to give up.
void Links::drop(const Dial& dial) {
    if (const auto link = links_.find(dial.link); link != links_.end()) {
        link->second->close("it is no longer among the configured peers");
    }
    if (const auto peer = peers_.find(dial.peer);
        peer != peers_.end() && peer->second.link == nullptr) {
        peer->second.was_configured = false;
    }
}

void Links::reconfigure() {
    list_dials();
    for (Dial& dial : dials_) {
        dial.backoff.reset(); // The reload may have mended what it failed on.
    }
    for (const auto& [id, link] : links_) {
        link->close_if_distrusted();
        link->close_if_metering_differs();
    }
    on_change_();
}

Time Links::poll(Time now) {
    for (const auto& [id, link] : links_) {
        link->poll(now);
    }
    std::erase_if(links_,
                  [](const auto& entry) { return entry.second->state() == Link::State::closed; });
    std::erase_if(peers_, [this](const auto& entry) {
        return entry.second.link == nullptr &&
               (!entry.second.was_configured || peers_.size() > links_max);
    });
    if (!mesh_.is_joining()) {
        neighbours_.save();
    }
    Time next_dial = never;
    for (Dial& dial : dials_) {
        if (dial.link != 0 || is_satisfied(dial)) {
            continue;
        }
        if (dial.backoff.is_due(now)) {
            start_dial(dial);
        } else {
            next_dial = std::min(next_dial, dial.backoff.retry_at());
        }
    }
    return next_dial;
}

bool Links::awaits_any() const {
    const auto is_opening = [](const auto& entry) {
        return entry.second->state() < Link::State::ready;
    };
    const auto is_untried = [this](const Dial& dial) {
        return dial.backoff.failures() == 0 && !is_satisfied(dial);
    };
    return std::ranges::any_of(links_, is_opening) || std::ranges::any_of(dials_, is_untried) ||
           (host_.tls != nullptr && neighbours_.has_absentees());
}

Link* Links::link_to(const std::string& peer) const {
    const auto found = peers_.find(peer);
    return found != peers_.end() ? found->second.link : nullptr;
}

Link* Links::ready_link(RunId neighbour) const {
    const auto found = ready_.find(neighbour);
    return found != ready_.end() ? found->second : nullptr;
}

std::optional<RunId> Links::neighbour_on(dataplane::TaskId task) const {
    for (const auto& [run, link] : ready_) {
        if (link->lanes().set().serial_of(task)) {
            return run;
        }
    }
    return std::nullopt;
}

bool Links::is_satisfied(const Dial& dial) const {
    const Link* link = link_to(dial.peer);
    return link != nullptr && !link->is_inferred();
}

void Links::dial_inferred(const HostPort& address, RunId expected) {
    const std::uint64_t id = random_u64() | 1U;
    proto::Hello hello = Link::opening_hello(host_, id);
    hello.set_is_inferred(true);
    opener_.dial(
        address, std::move(hello), [this, address, expected, id](const OpenedConnection& opened) {
            const std::string name = mesh_.name_of(expected);
            std::string error = fault_in(opened);
            if (error.empty() && (opened.hello.run() != expected || opened.peer.node() != name)) {
                error = "another gateway answered: " + opened.peer.node();
            }
            if (error.empty()) {
                open(id, opened, {address, true});
            } else {
                log::info("no inferred link to " + name + " at " + address.to_string() + ": " +
                          error);
            }
        });
}

void Links::start_dial(Dial& dial) {
    dial.link = random_u64() | 1U;
    const auto on_opened = [this, id = dial.link](const OpenedConnection& opened) {
        const auto listed = std::ranges::find(dials_, id, &Dial::link);
        if (listed == dials_.end()) {
            return; // A reload has dropped it.
        }
        if (const std::string error = fault_in(opened); error.empty()) {
            listed->peer = opened.peer.node();
            open(id, opened, {listed->target});
        } else {
            fail_dial(*listed, error);
        }
    };
    opener_.dial(dial.target, Link::opening_hello(host_, dial.link), on_opened);
}

void Links::fail_dial(Dial& dial, const std::string& error) {
    dial.link = 0;
    dial.backoff.fail(Clock::now());
    on_change_();
    (std::exchange(dial.last_error, error) == error ? log::debug : log::warn)(
        "cannot link to " + dial.target.to_string() + ": " + error);
}

std::string Links::fault_in(const OpenedConnection& opened) const {
    if (!opened.error.empty()) {
        return opened.error;
    }
    if (opened.peer.node() == host_.identity.node()) {
        return opened.hello.run() == host_.dataplane.settings().run
                   ? "that is this gateway's own address"
                   : "both gateways are named " + opened.peer.node() +
                         "; each needs a certificate of its own";
    }
    const auto being_accepted = std::ranges::count_if(links_, [](const auto& entry) {
        const Link& link = *entry.second;
        return link.is_inferred() && !link.target() && link.state() < Link::State::ready;
    });
    if (opened.hello.is_inferred() && !mesh_.inference().has_room(being_accepted)) {
        return host_.identity.node() + " takes no more inferred links";
    }
    return links_.size() < links_max
               ? ""
               : host_.identity.node() + " has reached its limit of 1024 links";
}

void Links::on_accepted(const OpenedConnection& opened) {
    const std::uint64_t id = opened.hello.link();
    const auto found = links_.find(id);
    std::string fault;
    if (opened.hello.purpose() == proto::Hello::LIVENESS) {
        fault = found == links_.end() ? fault_in(opened) : "that link is open already";
    } else if (found == links_.end() || found->second->target() ||
               found->second->peer() != opened.peer) {
        fault = "no such link";
    } else {
        found->second->accept(opened);
        return;
    }
    if (fault.empty()) {
        proto::Hello hello = Link::opening_hello(host_, id);
        hello.set_is_metered(opened.hello.is_metered());
        opener_.answer(*opened.connection, std::move(hello));
        open(id, opened, {std::nullopt, opened.hello.is_inferred()});
    } else {
        LinkOpener::refuse(*opened.connection, fault);
    }
}

void Links::open(std::uint64_t id, const OpenedConnection& opened, Link::Origin origin) {
    const auto link = std::make_shared<Link>(host_, opener_, static_cast<LinkObserver&>(*this), id,
                                             opened, std::move(origin));
    links_.emplace(id, link);
    const auto peer = peers_.find(opened.peer.node());
    link->start(peer != peers_.end() ? peer->second.lost_link : 0);
    on_change_();
}

bool Links::should_adopt(const Link& link, std::uint64_t peer_lost_link) {
    const Link* current = link_to(link.peer().node());
    return current == nullptr || current->id() == peer_lost_link ||
           current->peer_run() != link.peer_run() ||
           (current->is_inferred() && !link.is_inferred());
}

void Links::on_adopted(Link& link) {
    Peer& peer = peers_[link.peer().node()];
    if (peer.link != nullptr) {
        peer.link->close("a new link replaces it");
    }
    peer.link = &link;
    peer.linked_at = Clock::now();
    peer.was_configured |= !link.is_inferred();
}

void Links::on_ready(Link& link) {
    if (link.peer_run() == mesh_.self().run || !ready_.emplace(link.peer_run(), &link).second) {
        link.close("it claims another gateway's run");
        return;
    }
    log::info("linked to " + link.peer().node() + " at " + link.address() +
              (link.is_inferred() ? ", inferred" : ""));
    neighbours_.note(link.peer().node(), !link.target() && !link.is_inferred());
    const LaneSet& lanes = link.lanes().set();
    mesh_.on_linked({link.peer(), link.peer_run(), lanes.base(), lanes.limit(),
                     link.target().has_value(), link.is_inferred(), link.is_metered()},
                    Clock::now());
    on_change_();
}

void Links::on_message(Link& link, const proto::LinkMessage& message) {
    if (!mesh_.on_message(link.peer_run(), message, Clock::now())) {
        link.close(
            "it sent a malformed advertisement or interests, or more than a gateway may have");
    }
    on_change_();
}

void Links::on_lanes_changed(Link& link) {
    mesh_.on_lanes(link.peer_run(), link.lanes().set().table());
    on_change_();
}

void Links::on_closed(Link& link) {
    const std::string name = link.peer().node();
    const Time now = Clock::now();
    bool was_stable = false;
    if (link.was_adopted()) {
        (link.is_inferred() ? log::info
                            : log::warn)("lost the link to " + name + ": " + link.close_reason());
        Peer& peer = peers_.at(name);
        was_stable = now - peer.linked_at >= stable_after;
        peer.link = nullptr;
        peer.lost_link = link.id();
        peer.last_error = link.close_reason();
        peer.earlier += link.lanes().totals();
    }
    if (ready_link(link.peer_run()) == &link) {
        ready_.erase(link.peer_run());
        mesh_.on_unlinked(link.peer_run());
    }
    for (Dial& dial : dials_) {
        if (was_stable && dial.peer == name) {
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

void Links::say_goodbye(bool lost_nothing) {
    for (const auto& [run, link] : ready_) {
        link->say_goodbye(lost_nothing);
    }
}

} // namespace trunkline::ctrl
