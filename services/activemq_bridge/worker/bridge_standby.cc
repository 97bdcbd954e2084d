// Which of several bridges into one network of brokers carries a topic.

#include "services/activemq_bridge/worker/bridge.hh"

namespace trunkline::gateway::activemq_bridge {
namespace {

/// A standby keeps the mesh's frames until the older bridge has lived this long behind them.
constexpr Duration standby_lag = std::chrono::seconds(2);

} // namespace

RollCall Bridge::roll_call_for(const std::string& node, const std::vector<Route>& routes) {
    std::vector<std::uint64_t> digests(routes.size());
    std::ranges::transform(routes, digests.begin(), &Route::digest);
    return {node, wall_clock_ms(), digests};
}

void Bridge::on_tick() {
    Session::on_tick();
    const Time now = context().now;
    if (!is_serving() || consumers().holds_frames()) {
        return;
    }
    if (may_send_beacons_ && roll_call_.take_turn(now)) {
        write_beacon();
    }
    if (!has_begun_routes_ && roll_call_.has_listened(now) && may_ask_control()) {
        has_begun_routes_ = true;
        routes_.empty() ? note_progress() : open_route(0);
        wake();
    }
    for (std::size_t index = 0; index < routes_opened_; ++index) {
        review(routes_[index], roll_call_.claimed_at(index, now));
    }
    on_standby_.store(std::ranges::count(routes_, true, &Route::stands_by),
                      std::memory_order_relaxed);
}

void Bridge::write_beacon() {
    const wire::FrameFields fields{.topic = RollCall::topic};
    std::array<std::byte, sizeof(wire::FrameHeader) + wire::topic_bytes_max> frame{};
    fields.write_head(frame.data(), 0);
    const wire::Property beacon{RollCall::property, roll_call_.beacon(!is_up())};
    const Message message(wire::Frame(frame.data()), {}, {});
    Writer writer = write(message.type(), beacon_command, true);
    message.write(writer, {{wire::Kind::topic, RollCall::topic},
                           id_of(Type::producer_id),
                           ++messages_sent_,
                           {&beacon, 1}});
    writer.end();
    may_send_beacons_ = false;
    wake();
}

// A bridge of another mesh, or of a part that is cut off, carries nothing for this one.
void Bridge::on_beacon(std::string_view beacon) {
    if (std::ranges::any_of(context().table->destinations, [&](const dataplane::Destination& one) {
            return one.reach == dataplane::Reach::routed &&
                   one.name.view() == RollCall::sender_of(beacon);
        })) {
        roll_call_.hear(beacon, context().now);
    }
}

// A new consumer gets all that is unsettled again, so a change of duty loses none of it.
void Bridge::review(Route& route, std::optional<Time> claimed_at) {
    if (!route.stands_by && !claimed_at) {
        return;
    }
    Consumer* consumer = consumers().find(route.durable_name);
    consumer = consumer != nullptr ? consumer : consumers().find(route.topic);
    if (consumer == nullptr || !consumers().may_settle()) {
        return;
    }
    if (route.stands_by != claimed_at.has_value() && may_ask_control() && !builder().is_open()) {
        consumers().remove(*consumer);
        route.stands_by = claimed_at.has_value();
        route.passed = 0;
        subscribe(route, true);
        if (!route.stands_by) {
            builder().note_missed(route.topic);
        }
        wake();
    } else if (route.stands_by && claimed_at >= route.passed_at + standby_lag) {
        consumers().settle(*consumer, 1, std::exchange(route.passed, consumer->sent));
        route.passed_at = context().now;
    }
}

} // namespace trunkline::gateway::activemq_bridge
