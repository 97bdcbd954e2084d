#include "protocols/openwire/worker/message.hh"

#include "protocols/messaging/worker/jms.hh"
#include "protocols/openwire/worker/primitives.hh"

namespace trunkline::gateway::openwire {
namespace {

struct Named {
    Type type;
    std::string_view name;
};
constexpr auto opaque_kinds = std::to_array<Named>({{Type::map_message, "map"},
                                                    {Type::object_message, "object"},
                                                    {Type::stream_message, "stream"},
                                                    {Type::empty_message, "empty"}});
constexpr auto destination_prefixes =
    std::to_array<Named>({{Type::topic, jms::topic_prefix},
                          {Type::queue, "/queue/"},
                          {Type::temporary_topic, "/remote-temp-topic/"},
                          {Type::temporary_queue, "/remote-temp-queue/"}});

constexpr std::size_t id_bytes_max = 512;
/// For those that a bridge adds.
constexpr std::size_t tag_bytes_max = 512;

void add_text(FrameBuilder& builder, std::string_view name,
              std::optional<std::string_view> modified) {
    if (modified) {
        builder.add({name, to_utf8(*modified)});
    }
}

void add_joined(FrameBuilder& builder, std::string_view name,
                std::initializer_list<std::string_view> parts) {
    const FixedString<id_bytes_max + 1> text(parts);
    if (text.view().size() > id_bytes_max) {
        builder.refuse({name, " can have 512 bytes at most"});
    }
    builder.add({name, text.view()});
}

void add_message_id(FrameBuilder& builder, const MessageId& id) {
    if (id.text) {
        add_joined(builder, jms::message_id, {id.text->starts_with("ID:") ? "" : "ID:", *id.text});
    } else if (id.producer.type == Type::producer_id) {
        add_joined(builder, jms::message_id,
                   {id.producer.connection, ":", Decimal(id.producer.session).view(), ":",
                    Decimal(id.producer.value).view(), ":", Decimal(id.sequence).view()});
    }
}

template <typename Number>
bool take_number(const wire::PropertyValue& value, Number& into) {
    std::optional<Number> number;
    jms::with_text(value, [&](std::string_view text) { number = parse_decimal<Number>(text); });
    into = number.value_or(into);
    return number.has_value();
}

} // namespace

std::string_view destination_error(const Destination& destination) {
    switch (destination.type) {
    case Type::topic:
        return {};
    case Type::queue:
        return jms::no_queues;
    case Type::none:
        return "there is no destination";
    default:
        return jms::no_temporaries;
    }
}

std::string_view to_utf8(std::string_view modified) {
    Normaliser normaliser(Body::to_read(modified));
    normaliser.advance();
    return modified.substr(0, normaliser.written_bytes());
}

void begin_frame(FrameBuilder& builder, const MessageHead& head) {
    builder.begin(to_utf8(head.destination.name), destination_error(head.destination));
    if (head.type == Type::blob_message) {
        builder.refuse({"blob messages are not offered"});
    }
    wire::FrameFields& fields = builder.fields();
    fields.text = head.type == Type::text_message;
    fields.priority = std::clamp<int>(head.priority, 0, wire::priority_max);
    fields.expires_at_ms = std::max<std::int64_t>(head.expires_at_ms, 0);

    add_message_id(builder, head.id);
    add_text(builder, jms::correlation_id, head.correlation_id);
    add_text(builder, jms::type, head.jms_type);
    add_text(builder, jms::group_id, head.group);
    if (head.group_sequence != 0) {
        builder.add({jms::group_sequence, head.group_sequence});
    }
    if (head.timestamp != 0) {
        builder.add({jms::timestamp, head.timestamp});
    }
    if (head.is_persistent) {
        builder.add({jms::delivery_mode, jms::persistent});
        fields.repeatable = true;
    }
    if (const auto* kind =
            std::ranges::find(destination_prefixes, head.reply_to.type, &Named::type);
        kind != destination_prefixes.end()) {
        add_joined(builder, jms::reply_to, {kind->name, to_utf8(head.reply_to.name)});
    }
    if (const auto* kind = std::ranges::find(opaque_kinds, head.type, &Named::type);
        kind != opaque_kinds.end()) {
        builder.add({kind_property, kind->name});
    }
    // A property takes one byte more in a frame than in a message, and has at least five there.
    builder.expect(head.content_bytes, head.tail_bytes + head.tail_bytes / 5 + tag_bytes_max);
}

Message::Message(const wire::Frame& frame, Body body, const TextScan& text)
    : frame_(frame), body_(body), type_(text.is_utf8() ? Type::text_message : Type::bytes_message),
      text_bytes_(text.size_in(Coding::modified_utf8)) {
    for (wire::PropertyReader reader(frame.properties()); const auto property = reader.next();) {
        take_header(*property);
    }
}

/// False for what is to stay a property.
bool Message::take_header(const wire::Property& property) {
    const auto& [name, value] = property;
    if (name == jms::timestamp) {
        return take_number(value, head_.timestamp);
    }
    if (name == jms::group_sequence) {
        return take_number(value, head_.group_sequence);
    }
    const std::optional<std::string_view> text = jms::string_in(value);
    if (!text) {
        return false;
    }
    for (const auto& [header, field] : {std::pair{jms::message_id, &head_.id.text},
                                        {jms::correlation_id, &head_.correlation_id},
                                        {jms::type, &head_.jms_type},
                                        {jms::group_id, &head_.group}}) {
        if (name == header) {
            *field = text;
            return true;
        }
    }
    if (name == jms::delivery_mode) {
        head_.is_persistent = text == jms::persistent;
        return true;
    }
    for (const auto& [type, prefix] : destination_prefixes) {
        if (name == jms::reply_to && text->starts_with(prefix) && *text != prefix) {
            head_.reply_to = {type, text->substr(prefix.size())};
            return true;
        }
    }
    const auto* kind = std::ranges::find(opaque_kinds, *text, &Named::name);
    if (name == kind_property && kind != opaque_kinds.end() && !frame_.is_text()) {
        type_ = kind->type;
        return true;
    }
    return false;
}

void Message::write_content(Writer& writer) const {
    if (type_ == Type::text_message) {
        const auto size = static_cast<std::uint32_t>(text_bytes_);
        writer.boolean(true).number<std::uint32_t>(size + sizeof size).number(size);
        writer.outbox().add_body(body_, Coding::modified_utf8, size);
    } else if (body_.empty()) {
        writer.boolean(false);
    } else {
        writer.boolean(true).number(static_cast<std::uint32_t>(body_.size()));
        writer.outbox().add_body(body_);
    }
}

// The id's numbers are this hop's: acknowledgements repeat them, and the client's check for
// duplicates goes by them. Its text is the publisher's, and is what applications see.
void Message::write(Writer& writer, const SendInfo& info) const {
    writer.id(info.producer).destination({Type::topic, info.topic});
    writer.zeros(2); // No transaction, and no original destination.
    writer.object(Type::message_id).string(head_.id.text).id(info.producer);
    writer.number(info.sequence).number(info.sequence);
    writer.zeros(1); // No original transaction.
    writer.string(head_.group).number(head_.group_sequence).string(head_.correlation_id);
    writer.boolean(head_.is_persistent).number(frame_.expires_at_ms()).number(frame_.priority());
    writer.destination(head_.reply_to).number(head_.timestamp).string(head_.jms_type);
    write_content(writer);

    PrimitiveWriter properties(writer);
    Message judge = *this;
    for (wire::PropertyReader reader(frame_.properties()); const auto property = reader.next();) {
        if (!judge.take_header(*property) &&
            std::ranges::count(info.properties, property->name, &wire::Property::name) == 0) {
            properties.add(*property);
        }
    }
    for (const wire::Property& property : info.properties) {
        properties.add(property);
    }
    properties.end();

    // What brokers keep for themselves: two objects, a flag, a count, a path, a time, a user, two
    // flags, a path, two times and a flag.
    writer.zeros(2 + 1 + 4 + 1 + 8 + 1 + 2 + 1 + 16 + 1);
}

} // namespace trunkline::gateway::openwire
