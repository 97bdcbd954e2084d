#include "protocols/stomp/worker/client.hh"

#include "protocols/messaging/worker/jms.hh"
#include "protocols/stomp/worker/message.hh"
#include "protocols/stomp/worker/subscribe_options.hh"

namespace trunkline::gateway::stomp {
namespace {

using Kind = Parser::Event::Kind;
using std::chrono::milliseconds;

constexpr std::array<std::string_view, 3> version_names{"1.0", "1.1", "1.2"};
// ActiveMQ's.
constexpr std::uint32_t topic_prefetch = 32767;
constexpr std::uint32_t queue_prefetch = 1000;
constexpr std::string_view unknown_transaction = "there is no such transaction";
constexpr std::uint32_t heart_beat_ms_min = 100;
constexpr std::size_t direct_read_bytes_min = 16 * kib;

std::optional<Version> choose_version(std::string_view accepted) {
    for (const Version version : {Version::v1_2, Version::v1_1, Version::v1_0}) {
        if (accepted.find(version_names[static_cast<std::size_t>(version)]) != accepted.npos) {
            return version;
        }
    }
    return std::nullopt;
}

/// Takes what follows the last `separator` off the end of `text`.
template <typename Number>
std::optional<Number> take_last_number(std::string_view& text, char separator) {
    const std::size_t start = text.rfind(separator) + 1;
    std::string_view digits = text.substr(start);
    digits.remove_prefix(digits.starts_with(' ') ? 1 : 0);
    text = text.substr(0, start > 0 ? start - 1 : 0);
    return parse_decimal<Number>(digits);
}

constexpr std::string_view needs_client_id = "a durable subscription needs a client-id on CONNECT";

std::optional<std::string_view> durable_name_in(const Head& head) {
    const auto name = head.find("activemq.subscriptionName");
    return name ? name : head.find("durable-subscription-name");
}

} // namespace

Step Client::take_input() {
    if (is_leaving_) {
        return owes_nothing() ? part("it disconnected") : Step::must_wait;
    }
    // Nothing may overtake it, not even the end of the connection.
    if (transactions().is_committing()) {
        return Step::must_wait;
    }
    if (!event_) {
        if (is_sending_ && input().unparsed().empty() &&
            parser_.body_bytes_due() >= direct_read_bytes_min) {
            return fill_frame(parser_.body_bytes_due());
        }
        event_ = parser_.next(input().unparsed());
        input().consume(event_->used);
    }
    Step step = Step::taken;
    switch (event_->kind) {
    case Kind::needs_input:
        event_.reset();
        return fill_input();
    case Kind::head:
        step = take_head(parser_.head());
        break;
    case Kind::body:
        step = take_body(*event_);
        break;
    default:
        return evict(event_->kind == Kind::malformed ? Eviction::malformed : Eviction::over_limit,
                     event_->fault);
    }
    if (step == Step::taken) {
        event_.reset();
    }
    return step;
}

Step Client::take_head(const Head& head) {
    receipt_ = head.find("receipt");
    if (receipt_ && receipt_->size() > receipt_bytes_max) {
        receipt_.reset();
        return evict(Eviction::over_limit, "a receipt's id can have 512 bytes at most");
    }
    if (receipt_) {
        receipt_ = {receipt_text_.data(), receipt_->copy(receipt_text_.data(), receipt_bytes_max)};
    }
    if (!has_logged_in()) {
        return connect(head);
    }
    if (owes_too_much()) {
        return Step::must_wait;
    }
    if (head.command == "ACK" || head.command == "NACK") {
        if (!consumers().may_settle()) {
            return Step::must_wait;
        }
        answer(take_acknowledgement(head));
        return Step::taken;
    }
    if (head.command == "SUBSCRIBE") {
        Paths::Parsed destination = paths_.parse(head.find("destination"));
        if (!may_ask_control() || !make_temporaries(destination.names.view())) {
            return Step::must_wait;
        }
        if (const Reason error = subscribe(head, destination); !error.empty()) {
            answer(error.view());
        }
        return Step::taken;
    }
    // A client that subscribes and then sends expects to get its own frame, receipt or none.
    return consumers().are_all_confirmed() ? take_request(head) : Step::must_wait;
}

Step Client::take_request(const Head& head) {
    const std::string_view command = head.command;
    if (command == "SEND") {
        return send(head);
    }
    if (command == "UNSUBSCRIBE") {
        return unsubscribe(head);
    }
    if (command == "DISCONNECT") {
        answer({}, Proof::stored);
        is_leaving_ = true;
    } else if (command == "BEGIN" || command == "COMMIT" || command == "ABORT") {
        take_transaction(head);
    } else if (command == "CONNECT" || command == "STOMP") {
        answer("already connected");
    } else {
        return evict(Eviction::malformed, Reason{"unknown command: ", command}.view());
    }
    return Step::taken;
}

/// A connection's own are made when it first names them. False if that must wait.
bool Client::make_temporaries(std::string_view names) {
    for (wire::Parts list(names, ','); list.has_more();) {
        const std::string_view name = list.next();
        if (!paths_.is_own(wire::Destination::of(name)) || consumers().find(name) != nullptr) {
            continue;
        }
        if (!may_ask_control()) {
            return false;
        }
        if (const std::string_view error = consumers().make_temporary(name, {}); !error.empty()) {
            write_error(error, std::nullopt);
        }
    }
    return true;
}

Step Client::send(const Head& head) {
    for (const auto& [header, path] : head.headers) {
        if ((header == "destination" || header == "reply-to") && path.find("/temp-") != path.npos &&
            !make_temporaries(paths_.parse(path).names.view())) {
            return Step::must_wait;
        }
    }
    is_sending_ = true;
    is_persistent_ =
        begin_frame(builder(), paths_, head, parser_.content_length(), wall_clock_now_ms());
    if (marks_frames_) {
        builder().add({sender_property, name()});
    }
    if (const std::optional<std::string_view> key = head.find("transaction")) {
        dataplane::Transaction* const transaction = transactions().find(*key);
        transaction != nullptr ? builder().set_transaction(*transaction)
                               : builder().refuse({unknown_transaction});
        is_persistent_ = false; // Its commit answers for that.
    }
    return Step::taken;
}

void Client::take_transaction(const Head& head) {
    const std::optional<std::string_view> key = head.find("transaction");
    if (!key) {
        answer("the frame has no transaction header");
    } else if (head.command == "COMMIT") {
        answer(transactions().commit(*key), Proof::committed);
    } else {
        answer(head.command == "BEGIN" ? transactions().begin(*key)
                                       : transactions().rollback(*key));
    }
}

Step Client::take_body(Parser::Event& piece) {
    if (is_sending_) {
        if (!(piece.is_last ? builder().finish(piece.body) : builder().write(piece.body))) {
            return Step::must_wait;
        }
        if (builder().is_oversize()) {
            return evict(Eviction::over_limit, builder().fault());
        }
    }
    if (piece.is_last) {
        if (std::exchange(is_sending_, false)) {
            answer(builder().fault(),
                   is_persistent_ || builder().is_kept() ? Proof::stored : Proof::taken_here);
        }
        receipt_.reset();
    }
    return Step::taken;
}

void Client::answer(std::string_view error, Proof proof) {
    if (!error.empty()) {
        write_error(error, receipt_);
    } else if (receipt_) {
        acknowledge(*receipt_, proof);
    }
}

Step Client::connect(const Head& head) {
    if (head.command != "CONNECT" && head.command != "STOMP") {
        return evict(Eviction::malformed, "the first frame must be CONNECT or STOMP");
    }
    const std::optional<Version> version =
        choose_version(head.find("accept-version").value_or("1.0"));
    if (!version) {
        return evict(Eviction::malformed, "the versions offered here are 1.0, 1.1 and 1.2");
    }
    std::string_view beats = head.find("heart-beat").value_or("0,0");
    const auto wanted_ms = take_last_number<std::uint32_t>(beats, ',');
    const auto promised_ms = parse_decimal<std::uint32_t>(beats);
    if (!wanted_ms || !promised_ms) {
        return evict(Eviction::malformed, "heart-beat must be two counts of milliseconds");
    }
    if (!log_in(head.find("passcode").value_or(""))) {
        return Step::must_wait;
    }
    client_id_ = head.find("client-id").value_or("").substr(0, wire::durable_name_bytes_max);
    const auto agreed = [](std::uint32_t ms) {
        return ms > 0 ? std::max(ms, heart_beat_ms_min) : 0;
    };
    heartbeat().start(milliseconds(agreed(*wanted_ms)), milliseconds(agreed(*promised_ms)),
                      context().now);

    Writer connected = write("CONNECTED");
    connected.plain("version", version_names[static_cast<std::size_t>(*version)])
        .plain("server", "Trunkline/" TRUNKLINE_VERSION)
        .plain("session", name())
        .plain("heart-beat", FixedString<32>{Decimal(agreed(*wanted_ms)).view(), ",",
                                             Decimal(agreed(*promised_ms)).view()}
                                 .view());
    if (receipt_) {
        connected.header("receipt-id", *receipt_);
    }
    connected.end();
    version_ = *version;
    parser_.set_version(version_);
    return Step::taken;
}

Client::Reason Client::subscribe(const Head& head, Paths::Parsed& destination) {
    const std::optional<std::string_view> id = head.find("id");
    const wire::Name source = destination.names.as_wildcard();
    const std::optional<std::string_view> durable = durable_name_in(head);
    if (!destination.names.error().empty()) {
        return {destination.names.error()};
    }
    if (!id && version_ != Version::v1_0) {
        return {"the frame has no id header"};
    }
    if (durable && client_id_.empty()) {
        return {needs_client_id};
    }
    SubscribeOptions options;
    if (const Reason error = options.read(head, destination.options); !error.empty()) {
        return error;
    }
    if (durable && options.is_no_local) {
        return {jms::no_durable_no_local};
    }
    const jms::DurableName durable_name =
        durable ? jms::durable_name(client_id_, *durable) : jms::DurableName();
    // No header's value holds a NUL.
    const FixedString<32> own_key{std::string_view("\0", 1),
                                  Decimal(++subscriptions_without_id_).view()};
    Consumers::Request& request = options.request;
    jms::Selector narrowed;
    if (options.is_no_local) {
        marks_frames_ = true;
        narrowed = jms::narrow(request.terms.selector, {sender_property, " IS NULL OR ",
                                                        sender_property, " <> '", name(), "'"});
        request.terms.selector = narrowed.view();
    }
    request.key = id.value_or(own_key.view());
    request.terms = {source.view(), request.terms.selector, {}, durable_name.view()};
    request.receipt = receipt_;
    request.mode |= id ? 0 : has_no_id;
    request.prefetch =
        wire::is_queue(destination.names.kind())  ? options.prefetch.value_or(queue_prefetch)
        : (request.mode & ack_modes) == automatic ? Consumer::unlimited
                                                  : options.prefetch.value_or(topic_prefetch);
    return {consumers().add(request)};
}

// With a durable name it ends that subscription for good, and otherwise only stops reading.
Step Client::unsubscribe(const Head& head) {
    const std::optional<std::string_view> durable = durable_name_in(head);
    if (durable && !may_ask_control()) {
        return Step::must_wait;
    }
    Consumer* consumer = nullptr;
    if (const auto id = head.find("id")) {
        consumer = consumers().find(*id);
    } else if (version_ == Version::v1_0) {
        const wire::Name source = paths_.parse(head.find("destination")).names.as_wildcard();
        for (auto& [number, candidate] : consumers().all()) {
            const bool is_meant = candidate.topic == source.view() &&
                                  candidate.purpose != dataplane::notice::Purpose::temporary;
            consumer = consumer == nullptr && is_meant ? &candidate : consumer;
        }
    }
    if (consumer != nullptr) {
        consumers().remove(*consumer);
    }
    if (!durable) {
        answer(consumer != nullptr ? "" : "no subscription matches");
    } else if (const std::string_view error =
                   client_id_.empty()
                       ? needs_client_id
                       : consumers().ask(dataplane::notice::Purpose::removal,
                                         jms::durable_name(client_id_, *durable).view(), {},
                                         receipt_);
               !error.empty()) {
        answer(error);
    }
    return Step::taken;
}

// The id names the subscription and counts its frames, so nothing is kept for each frame.
std::string_view Client::take_acknowledgement(const Head& head) {
    const std::optional<std::string_view> key = head.find("transaction");
    dataplane::Transaction* const transaction = key ? transactions().find(*key) : nullptr;
    if (key && transaction == nullptr) {
        return unknown_transaction;
    }
    std::string_view id = head.find(version_ == Version::v1_2 ? "id" : "message-id").value_or("");
    const auto sequence = take_last_number<std::uint64_t>(id, '-');
    const auto number = take_last_number<std::uint32_t>(id, '-');
    if (!sequence || !number || id != name()) {
        return version_ == Version::v1_2 ? "id must be the ack header of a MESSAGE"
                                         : "message-id must be that of a MESSAGE";
    }
    Consumer* const consumer = consumers().find(*number);
    if (consumer == nullptr) {
        if (transaction != nullptr) {
            transaction->doom("it acknowledged a frame of a subscription that had ended");
        }
        return {}; // It was on its way when the client unsubscribed.
    }
    const unsigned mode = consumer->mode & ack_modes;
    if (mode == automatic || *sequence > consumer->sent) {
        return "that frame needs no acknowledgement";
    }
    const std::uint64_t before = consumer->acknowledged;
    consumer->acknowledged =
        mode == cumulative ? std::max(before, *sequence) : std::min(before + 1, consumer->sent);
    const bool rejects = head.command == "NACK";
    if (rejects && !consumer->is_of_queue()) {
        context().counters.frame_drops[dataplane::FrameDrop::rejected].add(consumer->acknowledged -
                                                                           before);
    }
    // As in ActiveMQ, only the frame that it names goes to the dead-letter queue.
    const bool takes_earlier = mode == cumulative && !(rejects && consumer->is_of_queue());
    consumers().settle(*consumer, takes_earlier ? 1 : *sequence, *sequence,
                       rejects ? wire::Outcome::rejected : wire::Outcome::done, transaction);
    consumers().update_window(*consumer);
    return {};
}

void Client::on_frame(Consumer& consumer, const wire::Frame& frame, Body body,
                      const TextScan& text) {
    const FixedString<96> own_id{name(), "-", Decimal(consumer.number).view(), "-",
                                 Decimal(consumer.sent).view()};
    const bool is_acknowledged = (consumer.mode & ack_modes) != automatic;
    Writer message = write("MESSAGE");
    std::optional<wire::Name> room;
    paths_.write(message, "destination", consumer.source_of(frame, room));
    if ((consumer.mode & has_no_id) == 0) {
        message.header("subscription", consumer.key);
    }
    if (is_acknowledged && version_ == Version::v1_2) {
        message.plain("ack", own_id.view());
    }
    if (consumer.deliveries > 0) {
        message.plain("redelivered", "true");
    }
    if (consumer.gets_as_retained(frame)) {
        message.plain(jms::retained_property, "true");
    }
    if (!is_acknowledged) {
        consumers().settle(consumer, consumer.sent, consumer.sent);
    }
    if (!is_acknowledged && consumer.is_of_queue()) {
        consumer.acknowledged = consumer.sent;
        consumers().update_window(consumer);
    }
    for (const auto& [gap_name, gap] : consumer.gaps.properties()) {
        message.header(gap_name, std::get<std::string_view>(gap));
    }
    write_headers(message, paths_, frame, body, own_id.view(),
                  is_acknowledged && version_ != Version::v1_2);
    message.end(body, text.is_utf8());
}

void Client::on_lone_gap(Consumer& consumer) {
    write_error(describe_gap(consumer).view(), std::nullopt);
}

void Client::on_browsed(Consumer& consumer) {
    Writer end = write("MESSAGE");
    paths_.write(end, "destination", wire::Destination::of(consumer.topic));
    if ((consumer.mode & has_no_id) == 0) {
        end.header("subscription", consumer.key);
    }
    end.plain("browser", "end").plain("message-id", "0").end();
}

void Client::on_confirmed(Consumer& consumer, std::string_view unconfirmed_gateways) {
    if (consumer.receipt) {
        Writer receipt = write("RECEIPT");
        receipt.header("receipt-id", *consumer.receipt);
        if (!unconfirmed_gateways.empty()) {
            receipt.header("unconfirmed", unconfirmed_gateways);
        }
        receipt.end();
    }
}

void Client::on_refused(Consumer& consumer, std::string_view reason) {
    write_error(reason, consumer.is_confirmed ? std::nullopt : consumer.receipt);
}

void Client::write_receipt(std::string_view token, std::string_view failure) {
    if (failure.empty()) {
        write("RECEIPT").header("receipt-id", token).end();
    } else {
        write_error(failure, token);
    }
}

void Client::write_heart_beat() {
    outbox().begin();
    outbox().add("\n");
    if (is_websocket()) {
        websocket::end_message(outbox(), websocket::Opcode::text);
    }
}

void Client::write_farewell(Eviction /*cause*/, std::string_view reason) {
    write_error(reason, receipt_);
}

void Client::write_error(std::string_view reason, std::optional<std::string_view> receipt) {
    Writer error = write("ERROR");
    error.header("message", reason).plain("content-type", "text/plain");
    if (receipt) {
        error.header("receipt-id", *receipt);
    }
    if (!has_logged_in()) {
        error.plain("version", "1.0,1.1,1.2");
    }
    // Some clients die of an ERROR with a content-length, and without one the body ends at a NUL.
    const Body body = Body::to_read(reason.substr(0, reason.find('\0')));
    error.end(body, TextScan::of_whole(body).is_utf8());
}

} // namespace trunkline::gateway::stomp
