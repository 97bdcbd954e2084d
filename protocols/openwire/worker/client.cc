#include "protocols/openwire/worker/client.hh"

#include "protocols/messaging/worker/jms.hh"
#include "wire/client_protocol.hh"

namespace trunkline::gateway::openwire {
namespace {

constexpr std::string_view selector_exception = "javax.jms.InvalidSelectorException";
constexpr std::string_view client_id_exception = "javax.jms.InvalidClientIDException";
constexpr std::string_view security_exception = "javax.jms.JMSSecurityException";
constexpr std::string_view rolled_back_exception = "javax.jms.TransactionRolledBackException";
constexpr std::string_view no_xa = "XA transactions are not offered";

enum TransactionStep : std::uint8_t { begins = 0, commits = 2, rolls_back = 4 };

using dataplane::notice::Purpose;

} // namespace

Client::Client(Setup setup, std::string_view node)
    : Session(std::move(setup), wire::body_bytes_max + 2 * part_bytes_max), node_(node),
      own_connection_{"ID:trunkline-", name()},
      sequence_base_(static_cast<std::int64_t>(hash_of(name()) >> 42U | 1U) << count_bits) {}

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
    if (owes_too_much() || awaits_client_id_ || !consumers().may_settle() ||
        (command.type == Type::transaction_info && transactions().is_backed_up())) {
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
    if (command.type == Type::destination_info) {
        return change_destination(command, fields);
    }
    if (command.type == Type::producer_info && advisories_.has_news()) {
        return Step::must_wait; // It may be for a temporary destination that the client has yet to
                                // hear of.
    }
    if (command.type == Type::transaction_info) {
        take_transaction(command, fields);
    } else if (const std::string_view error = obey(command, fields); fields.ok()) {
        answer(command, error);
    }
    if (!fields.ok()) {
        return evict(Eviction::malformed, "malformed OpenWire command");
    }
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
    case Type::connection_info:
    case Type::broker_info:
        return "networks of brokers are not offered: set activemq_url to bridge topics";
    default:
        return "that OpenWire command is not offered";
    }
}

// Topics and queues need no making.
Step Client::change_destination(const Command& command, Reader fields) {
    if (!may_ask_control()) {
        return Step::must_wait;
    }
    fields.id();
    const NameList names = names_in(fields.destination());
    const bool is_removal = fields.boolean();
    Consumer* const keeper =
        wire::is_temporary(names.kind()) ? consumers().find(names.view()) : nullptr;
    std::string_view error = names.error();
    if (!wire::is_temporary(names.kind())) {
        error =
            is_removal
                ? "removing a destination is not offered: `trunkline store remove` empties a queue"
                : error;
    } else if (is_removal && keeper != nullptr) {
        consumers().remove(*keeper);
    } else if (!is_removal && keeper == nullptr) {
        error = consumers().make_temporary(names.view(), token_of(command));
        if (error.empty()) {
            return Step::taken;
        }
    }
    answer(command, error);
    return Step::taken;
}

// After a failover the client may begin one again, or end one that this connection never had.
void Client::take_transaction(const Command& command, Reader& fields) {
    fields.id();
    const TransactionId id = fields.transaction_id();
    const auto step = fields.number<std::uint8_t>();
    if (id.type != Type::local_transaction_id ||
        (step != begins && step != commits && step != rolls_back)) {
        answer(command, no_xa);
    } else if (step == commits) {
        const std::string_view error = transactions().commit(id.key());
        error.empty() ? answer(command, {}, Proof::committed)
                      : write_exception(token_of(command), rolled_back_exception, error);
    } else {
        transactions().rollback(id.key());
        answer(command, step == begins ? transactions().begin(id.key()) : "");
    }
}

std::string_view Client::add_producer(Reader& fields) {
    fields.id();
    const Destination destination = fields.destination();
    fields.skip_broker_path();
    fields.boolean();
    has_windows_ |= fields.number<std::int32_t>() > 0;
    if (destination.type == Type::none) {
        return {};
    }
    const NameList names = names_in(destination);
    std::string_view error = names.error();
    for (wire::Parts list(names.view(), ','); error.empty() && list.has_more();) {
        error = admission().access.target(list.next()).error;
    }
    return error;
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
    is_persistent_ = head.is_persistent && head.transaction.type == Type::none;
    return Step::taken;
}

void Client::on_frame_begun(const MessageHead& head) {
    if (head.transaction.type == Type::xa_transaction_id) {
        builder().refuse({no_xa});
    } else if (head.transaction.type != Type::none) {
        dataplane::Transaction* const transaction = transactions().find(head.transaction.key());
        transaction != nullptr ? builder().set_transaction(*transaction)
                               : builder().refuse({"there is no such transaction"});
    }
}

void Client::on_property(const wire::Property& property) {
    if (jms::asks_for_schedule(property.name)) {
        builder().refuse({jms::no_schedules});
    }
    builder().add(property);
}

// A pool closes a connection, with all its consumers, at any exception that no call has thrown. So
// only a client that has asked for such exceptions gets one, and otherwise the log does.
void Client::on_message_end(const Command& command, std::size_t counted_bytes) {
    const std::string_view fault = builder().fault();
    if (fault.empty() || command.wants_response || wants_lone_gaps_) {
        answer(command, fault,
               is_persistent_ || builder().is_kept() ? Proof::stored : Proof::taken_here);
    } else if (context().now >= warns_at_ && tell_control(bytes_of(fault))) {
        warns_at_ = context().now + std::chrono::seconds(10);
    }
    if (!command.wants_response && !producer_.empty()) {
        const auto size = static_cast<std::int32_t>(counted_bytes);
        write(Type::producer_ack).encoded(producer_.view()).number(size).end();
    }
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
    const bool is_of_selector =
        consumer.purpose == Purpose::plain || reason.starts_with("selector");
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
