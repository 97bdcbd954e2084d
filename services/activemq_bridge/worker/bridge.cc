#include "services/activemq_bridge/worker/bridge.hh"

#include "dataplane/match/quoting.hh"

namespace trunkline::gateway::activemq_bridge {
namespace {

constexpr std::string_view from_broker_property = "trunkline_from_broker";
constexpr std::string_view from_mesh_property = "trunkline_from_mesh";

constexpr std::chrono::seconds broker_inactivity_max(10);
constexpr std::int32_t window_messages = 1000; // For each topic and direction.
constexpr std::uint8_t standard_acknowledgement = 2;

/// A response repeats its command's id. A message's is its consumer's number, which is above 0.
enum SetUp : std::int8_t { login = -1, consumer = -2, roll_call = -3 };

/// A Consumer's mode.
enum Duty : std::uint8_t { carries, passes_by };

std::string unless_tagged(std::string_view property, const std::string& tag) {
    const std::string name(property);
    return name + " IS NULL OR " + name + " <> " + dataplane::selector::string_literal(tag);
}

} // namespace

Bridge::Route::Route(const std::string& node, const std::string& given,
                     const dataplane::Access& access)
    : topic(given),
      // In the mesh all shards are one topic.
      tag(node + " " +
          (wire::shard_in_topic(access.resolve(given).topic) ? given.substr(0, given.rfind('.'))
                                                             : given)),
      broker_selector(unless_tagged(from_mesh_property, given)),
      mesh_selector(unless_tagged(from_broker_property, tag)),
      durable_name(std::string(durable_prefix) + given),
      digest(mix(access.resolve(given).tenant, hash_of(given))) {}

std::vector<Bridge::Route> Bridge::routes_for(const Settings& settings,
                                              const dataplane::Access& access) {
    std::vector<Route> routes;
    routes.reserve(settings.topics.size());
    for (const std::string& topic : settings.topics) {
        routes.emplace_back(settings.node, topic, access);
    }
    return routes;
}

Bridge::Bridge(Setup setup, const Settings& settings)
    : Session(std::move(setup), INT32_MAX), settings_(settings),
      routes_(routes_for(settings, admission().access)),
      roll_call_(roll_call_for(settings.node, routes_)), connection_{"ID:trunkline-", name()} {
    write_format(broker_inactivity_max);
}

void Bridge::on_agreed() {
    const auto given = [](const std::string& text) {
        return text.empty() ? std::nullopt : std::optional<std::string_view>(text);
    };
    Writer connection = write(Type::connection_info, login, true);
    connection.id(id_of(Type::connection_id)).string(connection_.view());
    connection.string(given(settings_.password)).string(given(settings_.user));
    connection.zeros(3).boolean(true).zeros(3).end(); // Of a plain client's flags, one is set.
    write(Type::session_info).id(id_of(Type::session_id)).end();
    Writer producer = write(Type::producer_info);
    producer.id(id_of(Type::producer_id)).zeros(3 + 4).end(); // For any topic, with no window.
}

void Bridge::ask_for(std::size_t index, std::int32_t command_id, std::string_view selector) {
    Writer request = write(Type::consumer_info, command_id, true);
    request.id(id_of(Type::consumer_id, index))
        .zeros(1)
        .destination({Type::topic, topic_of(index)});
    request.number(window_messages).zeros(4).boolean(true).string(selector);
    request.zeros(12).end(); // It is not durable, exclusive, retroactive or another broker's.
}

// One at a time, so that the outbox never holds many.
void Bridge::open_route(std::size_t index) {
    ask_for(index, consumer, routes_[index].broker_selector);
    routes_[index].stands_by = roll_call_.claimed_at(index, context().now).has_value();
    subscribe(routes_[index], true);
}

void Bridge::subscribe(const Route& route, bool is_durable) {
    const std::string_view name = is_durable ? std::string_view(route.durable_name) : "";
    const std::string_view error =
        consumers().add({.key = is_durable ? name : route.topic,
                         .terms = {route.topic, route.mesh_selector, {}, name},
                         .prefetch = window_messages,
                         .mode = route.stands_by ? passes_by : carries});
    if (!error.empty()) {
        evict(Eviction::forbidden, Reason{route.topic, ": ", error}.view());
    }
}

void Bridge::note_progress() {
    if (!is_up() && routes_opened_ == routes_.size() && consumers().are_all_confirmed()) {
        is_up_.store(true, std::memory_order_relaxed);
        roll_call_.hurry();
    }
}

Step Bridge::handle_command(const Command& command, Reader fields) {
    switch (command.type) {
    case Type::response:
        return on_response(fields.number<std::int32_t>(), {});
    case Type::exception_response: {
        const auto command_id = fields.number<std::int32_t>();
        return on_response(command_id, Reason{"the broker refused: ", fields.throwable()}.view());
    }
    case Type::connection_error:
        return part(Reason{"the broker reports: ", fields.throwable()}.view());
    case Type::shutdown_info:
        return part("the broker is stopping");
    default:
        return Step::taken; // It describes itself and its cluster.
    }
}

Step Bridge::on_response(std::int32_t command_id, std::string_view error) {
    if (!consumers().may_settle()) {
        return Step::must_wait;
    }
    if (command_id == roll_call) { // A broker that refuses it only keeps the bridges unaware.
        may_send_beacons_ = error.empty();
        roll_call_.start(context().now);
        return Step::taken;
    }
    if (command_id == beacon_command) {
        may_send_beacons_ = error.empty();
        return Step::taken;
    }
    if (!error.empty() && command_id <= 0) {
        return part(error);
    }
    if (!error.empty()) {
        context().counters.frame_drops[dataplane::FrameDrop::rejected].add();
        has_told_refusal_ = has_told_refusal_ || tell_control(bytes_of(error));
    }
    if (command_id > 0) {
        if (Consumer* consumer = consumers().find(static_cast<std::uint32_t>(command_id))) {
            consumers().settle(*consumer, 1, ++consumer->acknowledged);
            consumers().update_window(*consumer);
        }
        return Step::taken;
    }
    if (!may_ask_control()) {
        return Step::must_wait;
    }
    if (command_id == login) {
        log_in({});
        ask_for(routes_.size(), roll_call,
                FixedString<64>{RollCall::property, " IS NOT NULL"}.view());
        return Step::taken;
    }
    if (routes_opened_ < routes_.size()) {
        if (settings_.has_been_down && !routes_[routes_opened_].stands_by) {
            builder().note_missed(routes_[routes_opened_].topic);
        }
        ++routes_opened_;
    }
    if (routes_opened_ < routes_.size()) {
        open_route(routes_opened_);
    }
    note_progress();
    return Step::taken;
}

Step Bridge::on_message_head(const Command& command, const MessageHead& head) {
    route_ = head.consumer.value;
    message_id_ = {head.id.encoded};
    if (command.type != Type::message_dispatch || route_ > routes_.size() ||
        message_id_.view() != head.id.encoded) {
        return evict(Eviction::malformed, "the broker sent a message that was not asked for");
    }
    return Step::taken;
}

void Bridge::on_frame_begun(const MessageHead& /*head*/) {
    if (route_ == routes_.size() || routes_[route_].stands_by) {
        builder().ignore();
    }
}

void Bridge::on_property(const wire::Property& property) {
    const auto* text = std::get_if<std::string_view>(&property.value);
    if (route_ == routes_.size() && property.name == RollCall::property && text != nullptr) {
        on_beacon(*text);
    } else if (property.name != from_broker_property && property.name != from_mesh_property) {
        builder().add(property);
    }
}

void Bridge::on_properties_end() {
    if (route_ < routes_.size()) {
        builder().add({from_broker_property, std::string_view(routes_[route_].tag)});
    }
}

void Bridge::on_message_end(const Command& /*command*/, std::size_t /*counted_bytes*/) {
    Writer acknowledgement = write(Type::message_ack);
    acknowledgement.destination({Type::topic, topic_of(route_)}).zeros(1);
    acknowledgement.id(id_of(Type::consumer_id, route_)).number(standard_acknowledgement);
    acknowledgement.encoded(message_id_.view()).encoded(message_id_.view());
    acknowledgement.number<std::int32_t>(1).zeros(1).end();
}

// Each asks for a response: a full broker then holds that back, rather than stop reading the
// acknowledgements that would empty it.
void Bridge::on_frame(Consumer& consumer, const wire::Frame& frame, Body body,
                      const TextScan& text) {
    if (consumer.mode == passes_by) {
        consumer.acknowledged = consumer.sent;
        return consumers().update_window(consumer);
    }
    Gaps::Properties tags = consumer.gaps.properties();
    tags.emplace_back(from_mesh_property, std::string_view(consumer.topic));
    const Message message(frame, body, text);
    Writer writer = write(message.type(), static_cast<std::int32_t>(consumer.number), true);
    message.write(writer, {{wire::Kind::topic, consumer.topic},
                           id_of(Type::producer_id),
                           ++messages_sent_,
                           {tags.data(), tags.size()}});
    writer.end();
}

// A gateway whose store has failed still bridges while the broker is there.
void Bridge::on_refused(Consumer& consumer, std::string_view reason) {
    if (consumer.is_durable() && reason.starts_with("the store has failed")) {
        return subscribe(
            *std::ranges::find(routes_, std::string_view(consumer.topic), &Route::topic), false);
    }
    evict(Eviction::forbidden, Reason{consumer.topic, ": ", reason}.view());
}

} // namespace trunkline::gateway::activemq_bridge
