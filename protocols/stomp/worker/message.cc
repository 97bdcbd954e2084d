#include "protocols/stomp/worker/message.hh"

#include "protocols/messaging/worker/jms.hh"

namespace trunkline::gateway::stomp {
namespace {

struct Renamed {
    std::string_view header;
    std::string_view property;
};
constexpr auto renamed = std::to_array<Renamed>({{"correlation-id", jms::correlation_id},
                                                 {"type", jms::type},
                                                 {"reply-to", jms::reply_to},
                                                 {"timestamp", jms::timestamp}});

/// They describe one hop. A client that sends a MESSAGE's headers on includes them.
constexpr auto hop_headers =
    std::to_array<std::string_view>({"destination", "content-length", "receipt", "message-id",
                                     "subscription", "ack", "redelivered"});

template <typename Number>
Number number_in(FrameBuilder& builder, const Header& header, Number max, std::string_view rule) {
    const std::optional<Number> number = parse_decimal<Number>(header.value);
    if (!number || *number > max) {
        builder.refuse({header.name, " must be ", rule});
        return 0;
    }
    return *number;
}

void add_header(FrameBuilder& builder, const Header& header) {
    const auto [name, value] = header;
    if (name == "expires") {
        builder.fields().expires_at_ms =
            number_in<std::uint64_t>(builder, header, INT64_MAX, "milliseconds since 1970, or 0");
    } else if (name == "priority") {
        builder.fields().priority = number_in(builder, header, wire::priority_max, "0 to 9");
    } else if (name == "timestamp") {
        builder.add({jms::timestamp, number_in<std::int64_t>(builder, header, INT64_MAX,
                                                             "milliseconds since 1970")});
    } else if (name == "amq-msg-type") {
        builder.fields().text = value == "text";
        if (value != "text" && value != "bytes") {
            builder.refuse({"amq-msg-type must be text or bytes"});
        }
    } else if (name == "transaction") {
        builder.refuse({jms::no_transactions});
    } else if (name == "transformation") {
        builder.refuse({"transformations are not offered"});
    } else if (jms::asks_for_schedule(name)) {
        builder.refuse({jms::no_schedules});
    } else if (name == "reply-to" && value.starts_with("/temp-")) {
        builder.refuse({jms::no_temporaries});
    } else if (const auto* found = std::ranges::find(renamed, name, &Renamed::header);
               found != renamed.end()) {
        builder.add({found->property, value});
    } else {
        if (name == jms::key_property) {
            builder.set_key(value);
        }
        builder.add({name, wire::Untyped{value}});
    }
}

void write_property(Writer& writer, const wire::Property& property) {
    if (property.name == jms::delivery_mode && jms::string_in(property.value) == jms::persistent) {
        writer.plain("persistent", "true");
    } else if (const auto* ms = std::get_if<std::int64_t>(&property.value);
               ms != nullptr && property.name == jms::timestamp) {
        writer.plain("timestamp", Decimal(*ms).view()); // Nearly every frame has one.
    } else if (std::ranges::find(hop_headers, property.name) == hop_headers.end()) {
        const auto* found = std::ranges::find(renamed, property.name, &Renamed::property);
        jms::with_text(property.value, [&](std::string_view text) {
            writer.property(found != renamed.end() ? found->header : property.name, text);
        });
    }
}

} // namespace

Destination parse_destination(std::optional<std::string_view> header) {
    if (!header) {
        return {.error = "the frame has no destination header"};
    }
    if (header->starts_with(jms::topic_prefix)) {
        return {header->substr(jms::topic_prefix.size())};
    }
    if (header->starts_with("/temp-") || header->starts_with("/remote-temp-")) {
        return {.error = jms::no_temporaries};
    }
    return {.error = "work queues are not offered: a destination must start with /topic/"};
}

bool begin_frame(FrameBuilder& builder, const Head& head, std::optional<std::size_t> content_length,
                 std::uint64_t now_ms) {
    const Destination destination = parse_destination(head.find("destination"));
    builder.begin(destination.topic, destination.error);
    builder.fields().text = !content_length;
    bool is_persistent = false;
    for (const Header& header : head.headers) {
        if (header.name == "persistent") {
            is_persistent = header.value == "true";
        } else if (std::ranges::find(hop_headers, header.name) == hop_headers.end()) {
            add_header(builder, header);
        }
    }
    if (is_persistent) {
        builder.add({jms::delivery_mode, jms::persistent});
        const std::optional<std::string_view> id = head.find("message-id");
        const bool has_jms_id = head.find(jms::message_id).has_value();
        if (id && !has_jms_id) {
            builder.add({jms::message_id, *id});
        }
        builder.fields().repeatable = id || has_jms_id;
    }
    if (!head.find("timestamp")) {
        builder.add({jms::timestamp, static_cast<std::int64_t>(now_ms)});
    }
    builder.expect(content_length);
    return is_persistent;
}

void write_headers(Writer& writer, const wire::Frame& frame, Body body, std::string_view own_id,
                   bool needs_own_id) {
    writer.plain("expires", Decimal(frame.expires_at_ms()).view())
        .plain("priority", Decimal(frame.priority()).view());
    // To ActiveMQ's clients a content-length means bytes.
    if (!frame.is_text() || body.contains(0)) {
        writer.plain("content-length", Decimal(body.size()).view());
        if (frame.is_text()) {
            writer.plain("amq-msg-type", "text");
        }
    }
    std::optional<std::string_view> jms_id;
    for (wire::PropertyReader reader(frame.properties()); const auto property = reader.next();) {
        if (property->name == jms::message_id && !needs_own_id) {
            jms_id = jms::string_in(property->value);
        } else {
            write_property(writer, *property);
        }
    }
    if (jms_id) {
        writer.header("message-id", *jms_id);
    } else {
        writer.plain("message-id", own_id);
    }
}

} // namespace trunkline::gateway::stomp
