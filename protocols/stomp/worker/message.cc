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
constexpr auto hop_headers = std::to_array<std::string_view>(
    {"destination", "content-length", "receipt", "message-id", "subscription", "ack", "redelivered",
     "transaction", sender_property, wire::identity_property});

/// As in ActiveMQ, one that is out of range counts as the nearest that is not.
std::int64_t number_in(FrameBuilder& builder, const Header& header, std::int64_t max,
                       std::string_view rule) {
    const std::optional<std::int64_t> number = parse_decimal<std::int64_t>(header.value);
    if (!number) {
        builder.refuse({header.name, " must be ", rule});
    }
    return std::clamp<std::int64_t>(number.value_or(0), 0, max);
}

void add_reply_to(FrameBuilder& builder, const Paths& paths, std::string_view path) {
    wire::Name room;
    const std::optional<wire::Destination> to = paths.parse_one(path, room);
    const FixedString<2 * wire::topic_bytes_max> own{
        to && paths.is_own(*to) ? to->prefix_in(wire::path_spelling) : "", room.view()};
    builder.add({jms::reply_to, room.empty() ? path : own.view()});
}

void add_header(FrameBuilder& builder, const Paths& paths, const Header& header) {
    const auto [name, value] = header;
    if (name == "expires") {
        builder.fields().expires_at_ms =
            number_in(builder, header, INT64_MAX, "milliseconds since 1970, or 0");
    } else if (name == "priority") {
        builder.fields().priority =
            static_cast<std::uint8_t>(number_in(builder, header, wire::priority_max, "0 to 9"));
    } else if (name == "timestamp") {
        builder.add(
            {jms::timestamp, number_in(builder, header, INT64_MAX, "milliseconds since 1970")});
    } else if (name == "amq-msg-type") {
        builder.fields().text = value == "text";
        if (value != "text" && value != "bytes") {
            builder.refuse({"amq-msg-type must be text or bytes"});
        }
    } else if (name == "transformation" && value != "jms-byte") {
        builder.refuse({"transformations are not offered"});
    } else if (jms::asks_for_schedule(name)) {
        builder.refuse({jms::no_schedules});
    } else if (name == "reply-to") {
        add_reply_to(builder, paths, value);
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

void write_property(Writer& writer, const Paths& paths, const wire::Property& property) {
    const auto path =
        property.name == jms::reply_to ? jms::string_in(property.value) : std::nullopt;
    if (const auto reply_to =
            path ? wire::Destination::parse(*path, wire::path_spelling) : std::nullopt) {
        paths.write(writer, "reply-to", *reply_to);
    } else if (property.name == jms::delivery_mode &&
               jms::string_in(property.value) == jms::persistent) {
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

bool begin_frame(FrameBuilder& builder, const Paths& paths, const Head& head,
                 std::optional<std::size_t> content_length, std::uint64_t now_ms) {
    constexpr std::string_view topic_prefix = wire::path_spelling[0];
    const std::optional<std::string_view> path = head.find("destination");
    const std::string_view topic =
        path && path->starts_with(topic_prefix) ? path->substr(topic_prefix.size()) : "";
    // Nearly every frame names the plain topic of the one before.
    bool is_to_topics = builder.has_last_sent_to(topic);
    if (is_to_topics) {
        builder.begin(topic);
    } else {
        auto [names, options] = paths.parse(path);
        if (!options.empty() && !options.starts_with("consumer.")) {
            names.refuse("a destination's options are offered only for consumers");
        }
        builder.begin(names.view(), names.error());
        is_to_topics = std::ranges::none_of(
            names.view(), [](const char& c) { return wire::is_queue(wire::kind_of({&c, 1})); });
    }
    builder.fields().text = !content_length;
    bool is_persistent = false;
    for (const Header& header : head.headers) {
        if (header.name == "persistent") {
            is_persistent = header.value == "true";
        } else if (std::ranges::find(hop_headers, header.name) == hop_headers.end()) {
            add_header(builder, paths, header);
        }
    }
    if (is_persistent) {
        builder.add({jms::delivery_mode, jms::persistent});
        // A consumer that puts a frame back into a queue sends its headers too, and means no
        // repeat.
        const std::optional<std::string_view> id =
            is_to_topics ? head.find("message-id") : std::nullopt;
        const bool has_jms_id = head.find(jms::message_id).has_value();
        if (id && !has_jms_id) {
            builder.add({jms::message_id, *id});
        }
        builder.fields().repeatable = is_to_topics && (id || has_jms_id);
    }
    if (!head.find("timestamp")) {
        builder.add({jms::timestamp, static_cast<std::int64_t>(now_ms)});
    }
    builder.expect(content_length);
    return is_persistent;
}

void write_headers(Writer& writer, const Paths& paths, const wire::Frame& frame, Body body,
                   std::string_view own_id, bool needs_own_id) {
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
            write_property(writer, paths, *property);
        }
    }
    if (jms_id) {
        writer.header("message-id", *jms_id);
    } else {
        writer.plain("message-id", own_id);
    }
}

} // namespace trunkline::gateway::stomp
