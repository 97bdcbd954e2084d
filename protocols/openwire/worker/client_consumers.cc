// A JMS client's consumers: their making, their messages and their acknowledgements.

#include "dataplane/match/quoting.hh"
#include "protocols/messaging/worker/jms.hh"
#include "protocols/openwire/worker/client.hh"

namespace trunkline::gateway::openwire {
namespace {

/// A consumer of this asks for exceptions that belong to no call: for a gap that no frame follows,
/// and for a send that is refused. It gets no messages.
constexpr std::string_view gaps_advisory = "Trunkline.Advisory.Gaps";

enum Acknowledgement : std::uint8_t {
    delivered = 0,
    poison = 1,
    standard = 2,
    redelivered = 3,
    expired = 6
};

/// A Consumer's mode.
enum Dispatch : std::uint8_t { pushed, pulled };

/// A message's id starts with that of the connection that sent it.
jms::Selector without_own(std::string_view selector, std::string_view connection) {
    jms::Selector condition{"JMSMessageID IS NULL OR JMSMessageID NOT LIKE '"};
    dataplane::selector::append_escaped(condition, connection, "_%!");
    condition.append(":%' ESCAPE '!'");
    return jms::narrow(selector, condition);
}

} // namespace

Step Client::add_consumer(const Command& command, Reader fields) {
    if (!may_ask_control()) {
        return Step::must_wait;
    }
    Consumers::Options options;
    const Id consumer = fields.id();
    options.is_browser = fields.boolean();
    NameList names = names_in(fields.destination());
    const auto prefetch = fields.number<std::int32_t>();
    const bool drops = fields.number<std::int32_t>() > 0; // Its limit on pending messages.
    fields.boolean();                                     // Which of a broker's threads dispatches.
    const std::string_view selector = to_utf8(fields.string().value_or(""));
    fields.string();
    const std::optional<std::string_view> durable = fields.string();
    const bool is_no_local = fields.boolean();
    options.is_exclusive = fields.boolean();
    options.is_retroactive = fields.boolean();
    options.priority = fields.number<std::int8_t>();
    if (!fields.ok() || consumer.type != Type::consumer_id) {
        return evict(Eviction::malformed, "malformed ConsumerInfo");
    }
    const wire::Name source = names.as_wildcard();
    std::string_view error = durable && is_no_local ? jms::no_durable_no_local : names.error();
    if (error.empty() && source.view() == gaps_advisory) {
        wants_lone_gaps_ = true;
        for (auto& [number, earlier] : consumers().all()) {
            earlier.wants_lone_gaps = true;
        }
    } else if (error.empty() && source.view() == Advisories::topic) {
        advisories_.start(consumer);
    } else if (error.empty()) {
        const jms::Selector narrowed =
            is_no_local ? without_own(selector, consumer.connection) : jms::Selector();
        const jms::DurableName durable_name =
            durable ? jms::durable_name(client_id_, to_utf8(*durable)) : jms::DurableName();
        error =
            consumers().add({.key = consumer.encoded,
                             .terms = {source.view(),
                                       is_no_local ? narrowed.view() : selector,
                                       {},
                                       durable_name.view()},
                             .when_behind = drops ? wire::WhenBehind::drop : wire::WhenBehind::wait,
                             .prefetch = static_cast<std::uint64_t>(std::max(prefetch, 0)),
                             .receipt = token_of(command),
                             .mode = prefetch > 0 ? pushed : pulled,
                             .wants_lone_gaps = wants_lone_gaps_,
                             .options = options});
        if (error.empty()) {
            return Step::taken;
        }
    }
    answer(command, error);
    return Step::taken;
}

std::uint64_t Client::count_of(std::int64_t broker_sequence) const {
    return broker_sequence >> count_bits == sequence_base_ >> count_bits
               ? broker_sequence - sequence_base_
               : 0;
}

// A client that closes a session or a connection does not name the consumers in it.
void Client::remove(Reader& fields) {
    const Id id = fields.id();
    // The last message that the application had, in any of them: -1 for none, and -2 for unknown.
    const auto seen = fields.rest().empty() ? -2 : fields.number<std::int64_t>();
    const auto end = [&](Consumer& consumer) {
        if (seen == -1 || count_of(seen) > 0) {
            subscriber().note_seen(consumer.number, count_of(seen));
        }
        consumers().remove(consumer);
    };
    if (Consumer* consumer = consumers().find(id.encoded)) {
        end(*consumer);
    } else if (id.type == Type::session_id || id.type == Type::connection_id) {
        for (auto next = consumers().all().begin(); next != consumers().all().end();) {
            Consumer& candidate = (next++)->second;
            const Id own = Reader(bytes_of(candidate.key)).id();
            if (id.type == Type::connection_id ||
                (own.type == Type::consumer_id && own.session == id.session)) {
                end(candidate);
            }
        }
    }
}

// All but one kind show that the application has had the frames up to the last that they name.
void Client::take_acknowledgement(Reader& fields) {
    fields.destination();
    const TransactionId transaction_id = fields.transaction_id();
    Consumer* const consumer = consumers().find(fields.id().encoded);
    const auto kind = fields.number<std::uint8_t>();
    const std::uint64_t first = count_of(fields.message_id().broker_sequence);
    const std::uint64_t last = count_of(fields.message_id().broker_sequence);
    const auto count = fields.number<std::int32_t>();
    const std::string_view cause = fields.throwable();
    if (kind == poison && (consumer == nullptr || !consumer->is_of_queue())) {
        context().counters.frame_drops[dataplane::FrameDrop::rejected].add(std::max(count, 0));
    }
    const bool settles = kind != delivered && kind != redelivered;
    dataplane::Transaction* const transaction = transaction_id.type == Type::local_transaction_id
                                                    ? transactions().find(transaction_id.key())
                                                    : nullptr;
    if (transaction != nullptr && settles && (consumer == nullptr || last == 0)) {
        transaction->doom("it acknowledged messages of a consumer or a connection that had ended");
    }
    // After a failover it can be of a frame from the connection before.
    if (consumer == nullptr || kind == redelivered || last == 0) {
        return;
    }
    if (settles && (transaction != nullptr || transaction_id.type == Type::none)) {
        // A client that sorts by priority has had them in another order.
        const auto [from, until] = std::minmax({first > 0 ? first : last, last});
        consumers().settle(
            *consumer, kind == standard && (first == 0 || !consumer->is_of_queue()) ? 1 : from,
            until,
            kind == poison || kind == expired ? wire::Outcome::rejected : wire::Outcome::done,
            transaction, kind == poison ? cause : "");
    }
    if (consumer->mode == pushed) {
        consumer->acknowledged = std::clamp(last, consumer->acknowledged, consumer->sent);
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
        consumer->pull_ends_at = timeout_ms == 0 || consumer->role == wire::Taking::Role::browser
                                     ? never
                                     : context().now + timeout;
        pull_ends_at_ = std::min(pull_ends_at_, consumer->pull_ends_at);
    }
}

// A dispatch without a message ends the client's wait.
void Client::write_nothing(const Consumer& consumer) {
    Writer dispatch = write(Type::message_dispatch);
    dispatch.encoded(consumer.key)
        .destination(destination_for(wire::Destination::of(consumer.topic)));
    dispatch.zeros(1 + 4).end();
}

void Client::on_browsed(Consumer& consumer) {
    write_nothing(consumer);
}

void Client::on_tick() {
    MessageSession::on_tick();
    if (!is_serving() || context().now < pull_ends_at_) {
        return;
    }
    pull_ends_at_ = never;
    for (auto& [number, consumer] : consumers().all()) {
        if (consumer.pull_ends_at <= context().now && outbox().empty() &&
            !consumers().holds_frames() && !subscriber().expects_frames(number)) {
            consumer.pull_ends_at = never;
            consumer.prefetch = 0;
            consumers().update_window(consumer);
            write_nothing(consumer);
            wake();
        }
        pull_ends_at_ = std::min(pull_ends_at_, consumer.pull_ends_at);
    }
}

void Client::on_frame(Consumer& consumer, const wire::Frame& frame, Body body,
                      const TextScan& text) {
    consumer.pull_ends_at = never;
    Gaps::Properties added = consumer.gaps.properties();
    if (consumer.gets_as_retained(frame)) {
        added.emplace_back(jms::retained_property, true);
    }
    const Message message(frame, body, text);
    advisories_.introduce(outbox(), message.reply_to());
    std::optional<wire::Name> room;
    const wire::Destination source = consumer.source_of(frame, room);
    Writer dispatch = write(Type::message_dispatch);
    dispatch.encoded(consumer.key).destination(destination_for(source));
    dispatch.object(message.type()).zeros(4 + 1); // A message is a command too.
    message.write(dispatch, {source,
                             {Type::producer_id, own_connection_.view(), 1, consumer.number},
                             consumer.sent,
                             {added.data(), added.size()},
                             sequence_base_ + static_cast<std::int64_t>(consumer.sent)});
    dispatch.number(consumer.deliveries).end();
}

} // namespace trunkline::gateway::openwire
