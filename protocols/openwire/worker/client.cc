#include "protocols/openwire/worker/client.hh"

#include "dataplane/match/quoting.hh"
#include "protocols/messaging/worker/jms.hh"
#include "wire/client_protocol.hh"

namespace trunkline::gateway::openwire {
namespace {

constexpr std::string_view jms_exception = "javax.jms.JMSException";
constexpr std::string_view selector_exception = "javax.jms.InvalidSelectorException";
constexpr std::string_view client_id_exception = "javax.jms.InvalidClientIDException";
constexpr std::string_view destination_exception = "javax.jms.InvalidDestinationException";
constexpr std::string_view security_exception = "javax.jms.JMSSecurityException";

/// Every Java client watches these unless it is told not to. Here they have nothing to report.
constexpr std::string_view temporaries_advisory =
    "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic";

/// A consumer of this asks for an exception when no frame follows a gap. It gets no messages.
constexpr std::string_view gaps_advisory = "Trunkline.Advisory.Gaps";

enum Acknowledgement : std::uint8_t { delivered = 0, poison = 1, standard = 2, redelivered = 3 };

using dataplane::notice::Purpose;

/// A Consumer's mode.
enum Dispatch : std::uint8_t { pushed, pulled };

using Selector = FixedString<wire::selector_bytes_max + 1>;

/// A message's id starts with that of the connection that sent it.
Selector without_own(std::string_view selector, std::string_view connection) {
    Selector narrowed;
    if (selector.find_first_not_of(' ') != selector.npos) {
        narrowed = {"(", selector, ") AND "};
    }
    narrowed.append("(JMSMessageID IS NULL OR JMSMessageID NOT LIKE '");
    dataplane::selector::append_escaped(narrowed, connection, "_%!");
    narrowed.append(":%' ESCAPE '!')");
    return narrowed;
}

/// What a response repeats. Nothing, if the command wants none.
std::optional<std::string_view> token_of(const Command& command) {
    return command.wants_response ? std::optional(text_of(object_bytes(command.id))) : std::nullopt;
}

} // namespace

Client::Client(Setup setup, std::string_view node)
    : Session(std::move(setup), wire::body_bytes_max + 2 * part_bytes_max), node_(node),
      own_connection_{"ID:trunkline-", name()} {}

void Client::on_agreed() {
    Writer broker = write(Type::broker_info);
    broker.id({Type::broker_id, own_connection_.view()});
    broker.zeros(2).string(node_.view()); // After no URL and no peers.
    broker.zeros(5 + 8 + 2).end();        // Flags, a count and texts for networks of brokers.
}

Step Client::handle_command(const Command& command, Reader fields) {
    if (command.type == Type::connection_control) {
        return Step::taken; // The failover transport says that it is one, even before its login.
    }
    if (!has_logged_in()) {
        return command.type == Type::connection_info
                   ? log_in_with(command, fields)
                   : evict(Eviction::malformed, "the first command must be ConnectionInfo");
    }
    if (owes_too_much() || awaits_client_id_ || !consumers().may_settle()) {
        return Step::must_wait;
    }
    if (command.type == Type::shutdown_info) {
        return owes_nothing() ? part("it disconnected") : Step::must_wait;
    }
    if (command.type == Type::consumer_info) {
        return add_consumer(command, fields);
    }
    if (command.type == Type::remove_subscription_info) {
        return remove_durable(command, fields);
    }
    const std::string_view error = obey(command, fields);
    if (!fields.ok()) {
        return evict(Eviction::malformed, "malformed OpenWire command");
    }
    answer(command, error);
    return Step::taken;
}

// An id that starts with `ID:` was made up by the client's library, and no other has it.
Step Client::log_in_with(const Command& command, Reader fields) {
    if (!may_ask_control()) {
        return Step::must_wait;
    }
    const std::string_view connection = fields.id().connection.substr(0, Consumer::key_bytes_max);
    client_id_ = to_utf8(fields.string().value_or("")).substr(0, wire::durable_name_bytes_max);
    login_ = command;
    if (!log_in(to_utf8(fields.string().value_or("")))) {
        return Step::must_wait;
    }
    login_ = {};
    awaits_client_id_ =
        !client_id_.empty() && !client_id_.starts_with("ID:") &&
        consumers().ask(Purpose::client_id, client_id_, connection, token_of(command)).empty();
    if (!awaits_client_id_) {
        answer(command, {});
    }
    return Step::taken;
}

Step Client::remove_durable(const Command& command, Reader fields) {
    if (!consumers().are_all_confirmed() || !may_ask_control()) {
        return Step::must_wait;
    }
    fields.id();
    const jms::DurableName durable =
        jms::durable_name(client_id_, to_utf8(fields.string().value_or("")));
    if (const std::string_view error =
            consumers().ask(Purpose::removal, durable.view(), {}, token_of(command));
        !error.empty()) {
        answer(command, error);
    }
    return Step::taken;
}

std::string_view Client::obey(const Command& command, Reader& fields) {
    switch (command.type) {
    case Type::session_info:
    case Type::flush_command:
        return {};
    case Type::producer_info:
        return add_producer(fields);
    case Type::remove_info:
        remove(fields);
        return {};
    case Type::message_ack:
        take_acknowledgement(fields);
        return {};
    case Type::consumer_control:
        set_prefetch(fields);
        return {};
    case Type::message_pull:
        pull(fields);
        return {};
    case Type::destination_info:
        fields.id();
        return destination_error(fields.destination());
    case Type::transaction_info:
        return jms::no_transactions;

    case Type::connection_info:
    case Type::broker_info:
        return "networks of brokers are not offered: set activemq_url to bridge topics";
    default:
        return "that OpenWire command is not offered";
    }
}

Step Client::add_consumer(const Command& command, Reader fields) {
    if (!may_ask_control()) {
        return Step::must_wait;
    }
    const Id consumer = fields.id();
    fields.boolean(); // A browser, which only a queue has.
    const Destination destination = fields.destination();
    const auto prefetch = fields.number<std::int32_t>();
    const bool drops = fields.number<std::int32_t>() > 0; // Its limit on pending messages.
    fields.boolean();                                     // Which of a broker's threads dispatches.
    const std::string_view selector = to_utf8(fields.string().value_or(""));
    fields.string();
    const std::optional<std::string_view> durable = fields.string();
    const bool is_no_local = fields.boolean();
    const bool is_exclusive = fields.boolean();
    const bool is_retroactive = fields.boolean();
    if (!fields.ok() || consumer.type != Type::consumer_id) {
        return evict(Eviction::malformed, "malformed ConsumerInfo");
    }

    std::string_view error = durable && is_no_local
                                 ? "noLocal is not offered for durable subscriptions"
                             : is_exclusive   ? "exclusive consumers are not offered"
                             : is_retroactive ? "retroactive consumers are not offered"
                                              : destination_error(destination);
    if (error.empty() && destination.name == gaps_advisory) {
        wants_lone_gaps_ = true;
        for (auto& [number, earlier] : consumers().all()) {
            earlier.wants_lone_gaps = true;
        }
    } else if (error.empty() && destination.name != temporaries_advisory) {
        const Selector narrowed =
            is_no_local ? without_own(selector, consumer.connection) : Selector();
        const jms::DurableName durable_name =
            durable ? jms::durable_name(client_id_, to_utf8(*durable)) : jms::DurableName();
        error =
            consumers().add({.key = consumer.encoded,
                             .terms = {to_utf8(destination.name),
                                       is_no_local ? narrowed.view() : selector,
                                       {},
                                       durable_name.view()},
                             .when_behind = drops ? wire::WhenBehind::drop : wire::WhenBehind::wait,
                             .prefetch = static_cast<std::uint64_t>(std::max(prefetch, 0)),
                             .receipt = token_of(command),
                             .mode = prefetch > 0 ? pushed : pulled,
                             .wants_lone_gaps = wants_lone_gaps_});
        if (error.empty()) {
            return Step::taken;
        }
    }
    answer(command, error);
    return Step::taken;
}

std::string_view Client::add_producer(Reader& fields) {
    fields.id();
    const Destination destination = fields.destination();
    fields.skip_broker_path();
    fields.boolean();
    has_windows_ |= fields.number<std::int32_t>() > 0;
    if (destination.type != Type::topic) {
        return destination.type == Type::none ? "" : destination_error(destination);
    }
    return admission().access.resolve(destination.name).error;
}

// A client that closes a session or a connection does not name the consumers in it.
void Client::remove(Reader& fields) {
    const Id id = fields.id();
    if (Consumer* consumer = consumers().find(id.encoded)) {
        // The number of the last frame that the application had: -1 for none, and -2 for unknown.
        if (const auto seen = fields.rest().empty() ? -2 : fields.number<std::int64_t>();
            seen >= -1) {
            subscriber().note_seen(consumer->number, std::max<std::int64_t>(seen, 0));
        }
        consumers().remove(*consumer);
    } else if (id.type == Type::session_id || id.type == Type::connection_id) {
        for (auto next = consumers().all().begin(); next != consumers().all().end();) {
            Consumer& candidate = (next++)->second;
            if (id.type == Type::connection_id ||
                (!candidate.key.empty() &&
                 Reader(bytes_of(candidate.key)).id().session == id.session)) {
                consumers().remove(candidate);
            }
        }
    }
}

// All but one kind show that the application has had the frames up to the last that they name.
void Client::take_acknowledgement(Reader& fields) {
    fields.destination();
    fields.transaction_id();
    Consumer* const consumer = consumers().find(fields.id().encoded);
    const auto kind = fields.number<std::uint8_t>();
    const MessageId first = fields.message_id();
    const MessageId last = fields.message_id();
    const auto count = fields.number<std::int32_t>();
    if (kind == poison) {
        context().counters.frame_drops[dataplane::FrameDrop::rejected].add(std::max(count, 0));
    }
    // After a failover it can be of a frame from the connection before.
    if (consumer == nullptr || kind == redelivered ||
        last.producer.connection != own_connection_.view()) {
        return;
    }
    if (kind != delivered) {
        const bool names_first = first.producer.connection == own_connection_.view();
        consumers().settle(*consumer, kind == standard ? 1 : (names_first ? first : last).sequence,
                           last.sequence);
    }
    if (consumer->mode == pushed) {
        consumer->acknowledged = std::clamp(static_cast<std::uint64_t>(last.sequence),
                                            consumer->acknowledged, consumer->sent);
        consumers().update_window(*consumer);
    }
}

// The failover transport makes its consumers again with none, and then gives them theirs.
void Client::set_prefetch(Reader& fields) {
    fields.destination();
    fields.boolean();
    Consumer* const consumer = consumers().find(fields.id().encoded);
    const auto prefetch = fields.number<std::int32_t>();
    if (consumer != nullptr) {
        consumer->mode = prefetch > 0 ? pushed : pulled;
        consumer->prefetch = std::max(prefetch, 0);
        consumers().update_window(*consumer);
    }
}

// A timeout of 0 is for ever, and one below that is for a frame that is there already.
void Client::pull(Reader& fields) {
    Consumer* const consumer = consumers().find(fields.id().encoded);
    fields.destination();
    const auto timeout_ms = fields.number<std::int64_t>();
    if (consumer != nullptr && consumer->mode == pulled) {
        consumer->acknowledged = consumer->sent;
        consumer->prefetch = 1;
        consumers().update_window(*consumer);
        const std::chrono::milliseconds timeout(std::clamp<std::int64_t>(timeout_ms, 0, INT32_MAX));
        consumer->pull_ends_at = timeout_ms == 0 ? never : context().now + timeout;
        pull_ends_at_ = std::min(pull_ends_at_, consumer->pull_ends_at);
    }
}

// A dispatch without a message ends the client's wait.
void Client::on_tick() {
    MessageSession::on_tick();
    if (!is_serving() || context().now < pull_ends_at_) {
        return;
    }
    pull_ends_at_ = never;
    for (auto& [number, consumer] : consumers().all()) {
        if (consumer.pull_ends_at <= context().now && outbox().empty() &&
            !consumers().holds_frames()) {
            consumer.pull_ends_at = never;
            consumer.prefetch = 0;
            consumers().update_window(consumer);
            Writer dispatch = write(Type::message_dispatch);
            dispatch.encoded(consumer.key).destination({Type::topic, consumer.topic});
            dispatch.zeros(1 + 4).end();
            wake();
        }
        pull_ends_at_ = std::min(pull_ends_at_, consumer.pull_ends_at);
    }
}

Step Client::on_message_head(const Command& command, const MessageHead& head) {
    if (!has_logged_in() || command.type == Type::message_dispatch ||
        head.producer.encoded.size() > Consumer::key_bytes_max) {
        return evict(Eviction::malformed, "a client cannot send that message");
    }
    if (owes_too_much() || !consumers().are_all_confirmed()) {
        return Step::must_wait;
    }
    producer_ = {has_windows_ ? head.producer.encoded : ""};
    is_persistent_ = head.is_persistent;
    is_in_transaction_ = head.is_in_transaction;
    return Step::taken;
}

void Client::on_property(const wire::Property& property) {
    if (jms::asks_for_schedule(property.name)) {
        builder().refuse({jms::no_schedules});
    }
    builder().add(property);
}

void Client::on_properties_end() {
    if (is_in_transaction_) {
        builder().refuse({jms::no_transactions});
    }
}

void Client::on_message_end(const Command& command, std::size_t counted_bytes) {
    answer(command, builder().fault(), is_persistent_ ? Proof::stored : Proof::taken_here);
    if (!command.wants_response && !producer_.empty()) {
        const auto size = static_cast<std::int32_t>(counted_bytes);
        write(Type::producer_ack).encoded(producer_.view()).number(size).end();
    }
}

void Client::on_frame(Consumer& consumer, const wire::Frame& frame, Body body,
                      const TextScan& text) {
    consumer.pull_ends_at = never;
    const Gaps::Properties gaps = consumer.gaps.properties();
    const Message message(frame, body, text);
    Writer dispatch = write(Type::message_dispatch);
    dispatch.encoded(consumer.key).destination({Type::topic, consumer.topic});
    dispatch.object(message.type()).zeros(4 + 1); // A message is a command too.
    message.write(dispatch, {consumer.topic,
                             {Type::producer_id, own_connection_.view(), 1, consumer.number},
                             consumer.sent,
                             {gaps.data(), gaps.size()}});
    dispatch.number<std::int32_t>(consumer.is_redelivery ? 1 : 0).end();
}

void Client::on_lone_gap(Consumer& consumer) {
    write_exception(std::nullopt, jms_exception, describe_gap(consumer).view());
}

void Client::on_confirmed(Consumer& consumer, std::string_view /*unconfirmed_gateways*/) {
    awaits_client_id_ = false;
    if (consumer.receipt) {
        write_receipt(*consumer.receipt, {});
    }
}

void Client::on_refused(Consumer& consumer, std::string_view reason) {
    if (consumer.purpose == Purpose::client_id) {
        write_exception(consumer.is_confirmed ? std::nullopt : consumer.receipt,
                        client_id_exception, reason);
        part(reason);
        return;
    }
    const bool is_of_selector = !consumer.is_durable() || reason.starts_with("selector");
    write_exception(
        consumer.is_confirmed ? std::nullopt : consumer.receipt,
        consumer.purpose == Purpose::removal
            ? (reason.starts_with("there is no") ? destination_exception : jms_exception)
        : is_of_selector ? selector_exception
                         : jms_exception,
        reason);
}

void Client::answer(const Command& command, std::string_view error, Proof proof) {
    if (!error.empty()) {
        write_exception(token_of(command), jms_exception, error);
    } else if (const auto token = token_of(command)) {
        acknowledge(*token, proof);
    }
}

void Client::write_receipt(std::string_view token, std::string_view failure) {
    if (failure.empty()) {
        write(Type::response).number(load<std::int32_t>(bytes_of(token).data())).end();
    } else {
        write_exception(token, jms_exception, failure);
    }
}

void Client::write_exception(std::optional<std::string_view> token, std::string_view java_class,
                             std::string_view reason) {
    if (token) {
        Writer response = write(Type::exception_response);
        response.number(load<std::int32_t>(bytes_of(*token).data()));
        response.throwable(java_class, reason).end();
    } else {
        write(Type::connection_error).throwable(java_class, reason).zeros(1).end();
    }
}

void Client::write_farewell(Eviction cause, std::string_view reason) {
    if (!has_written_format()) {
        write_format({});
    }
    write_exception(token_of(login_),
                    cause == Eviction::forbidden ? security_exception : jms_exception, reason);
}

} // namespace trunkline::gateway::openwire
