#include "ctrl/control_core.hh"

#include "base/overloaded.hh"
#include "ctrl/link/addresses.hh"

namespace trunkline::ctrl {

namespace command = dataplane::command;

ControlCore::ControlCore(const Host& host, const std::filesystem::path& state_dir,
                         TopicSet earlier_topics, const Recollection& recollection,
                         Handlers handlers)
    : host_(host), handlers_(std::move(handlers)),
      mesh_({host.config, host.identity, host.dataplane.settings().run,
             host.tls != nullptr ? advertised_addresses(host.config) : std::vector<HostPort>(),
             std::move(earlier_topics)},
            *this),
      links_(host, mesh_, state_dir, [this] { poll_soon(); }) {
    mesh_.restore(recollection);
}

void ControlCore::on_store(const storage::Summary& summary) {
    mesh_.on_store(summary);
    poll_soon();
}

void ControlCore::use_store(StoreWork work, StoreDone done) {
    handlers_.use_store(std::move(work), [this, then = std::move(done)](const std::string& error) {
        then(error);
        poll_soon();
    });
}

void ControlCore::start() {
    take_reports();
    poll();
}

void ControlCore::reconfigure() {
    links_.reconfigure();
    mesh_.reconfigure(Clock::now());
    poll_soon();
}

void ControlCore::announce(Leaving leaving) {
    mesh_.departures().announce(leaving, Clock::now());
    poll_soon();
}

void ControlCore::take_reports() {
    host_.dataplane.take_reports(
        [this](unsigned worker, const dataplane::Notice& notice) { on_notice(worker, notice); });
    reports_.when_readable([this] { take_reports(); });
}

void ControlCore::on_notice(unsigned worker, const dataplane::Notice& notice) {
    using namespace dataplane::notice;
    std::visit(
        Overloaded{
            [](const Retired&) {},
            [&](const ControlRecord& record) {
                on_control_record(record.task, host_.dataplane.take_text(worker, record.buffer));
            },
            [&](const LaneUp& up) { links_.on_lane_up(up.lane); },
            [&](const Echoed& echoed) { mesh_.on_echo(echoed); },
            [&](const Subscribed& subscribed) {
                mesh_.on_subscribed(worker, subscribed,
                                    subscribed.filter != nullptr
                                        ? host_.dataplane.take_text(worker, subscribed.filter)
                                        : "");
            },
            [&](const Filled& filled) { mesh_.on_filled(filled); },
            [&](const Published& published) { mesh_.on_published(published); },
            [&](const Unsubscribed& unsubscribed) { mesh_.on_unsubscribed(unsubscribed.key); },
        },
        notice);
    poll_soon();
}

void ControlCore::on_control_record(dataplane::TaskId task, const std::string& bytes) {
    proto::LinkMessage message;
    if (const std::optional<RunId> neighbour = links_.neighbour_on(task); !neighbour) {
        handlers_.on_control_record(task, bytes_of(bytes));
    } else if (message.ParseFromString(bytes) && message.has_routed()) {
        mesh_.on_message(*neighbour, message, Clock::now());
    }
}

void ControlCore::on_routed(proto::RoutedMessage routed) {
    if (routed.has_packet()) {
        calls_.on_packet(routed.source(), std::move(*routed.mutable_packet()), Clock::now());
    } else {
        watchdog_.on_routed(routed, Clock::now());
    }
}

void ControlCore::poll_soon() {
    if (!std::exchange(is_poll_due_, true)) {
        next_poll_.set({}, [this] { poll(); });
    }
}

void ControlCore::poll() {
    const Time now = Clock::now();
    is_poll_due_ = false;
    const Time calls_due = calls_.poll(now); // First, since somebody waits for each.
    const bool is_due_again = std::exchange(is_poll_due_, true);
    const Time links_due = links_.poll(now); // What they change now, the mesh is about to see.
    is_poll_due_ = is_due_again;
    const Time due = std::min({calls_due, links_due, mesh_.poll(now), watchdog_.poll(now)});
    next_poll_.set(is_poll_due_ ? Duration{} : due - now, [this] { poll(); });
}

// What keeps the mesh together stays on the control connections, whatever is configured.
bool ControlCore::send_on_lane(RunId neighbour, const proto::LinkMessage& message) {
    const proto::RoutedMessage& routed = message.routed();
    const Edges::Edge* edge = mesh_.edges().find(neighbour);
    const bool is_users =
        routed.has_packet() || ((routed.has_ping() || routed.has_pong()) && !routed.needs_lanes());
    return is_users && edge != nullptr && edge->carries_data() &&
           message.ByteSizeLong() <= wire::payload_bytes_max &&
           !host_.dataplane.is_congested(edge->lanes.front().worker) &&
           host_.dataplane.send_to_task(edge->lanes.front().id,
                                        command::SendControlRecord{message.SerializeAsString()});
}

void ControlCore::send(RunId neighbour, const proto::LinkMessage& message) {
    Link* link = links_.ready_link(neighbour);
    if (link != nullptr &&
        (host_.config.broker_control_bridge_split || !send_on_lane(neighbour, message))) {
        link->send(message);
    }
}

routing::LaneTotals ControlCore::totals(RunId neighbour) {
    return links_.ready_link(neighbour)->lanes().totals();
}

void ControlCore::want_lanes(RunId neighbour, unsigned count) {
    links_.ready_link(neighbour)->lanes().want(count);
}

void ControlCore::hang_up(RunId neighbour, const std::string& reason) {
    links_.ready_link(neighbour)->close_at_next_poll(reason);
}

void ControlCore::dial(const HostPort& address, RunId expected) {
    links_.dial_inferred(address, expected);
}

// Echoes are repeated, so a worker that is behind is spared them.
void ControlCore::send_to_worker(unsigned worker, dataplane::Command command) {
    if (!std::holds_alternative<command::Echo>(command) || !host_.dataplane.is_congested(worker)) {
        host_.dataplane.send(worker, std::move(command));
    }
}

void ControlCore::install(std::shared_ptr<const dataplane::ForwardingTable> table) {
    host_.dataplane.broadcast(command::Install{std::move(table)}, [this](auto) {
        mesh_.on_installed();
        poll_soon();
    });
}

void ControlCore::on_advert(const proto::Advert& advert) {
    if (advert_observer_ && wants_adverts()) {
        advert_observer_(node_of(mesh_, advert));
    }
}

} // namespace trunkline::ctrl
