#include "protocols/openwire/worker/message.hh"

#include "protocols/messaging/worker/jms.hh"
#include "protocols/openwire/worker/primitives.hh"
#include "wire/deal.hh"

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
constexpr std::string_view null_text_kind = "null_text";
/// In the order of wire::Kind.
constexpr std::array destination_types{Type::topic, Type::queue, Type::temporary_topic,
                                       Type::temporary_queue};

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

wire::Kind kind_for(Type type) {
    return static_cast<wire::Kind>(std::ranges::find(destination_types, type) -
                                   destination_types.begin());
}

/// Fills in the numbers of an id that a Java client has made, from its text.
bool split(MessageId& id) {
    std::string_view rest = id.text.value_or("");
    for (std::int64_t* number : {&id.sequence, &id.producer.value, &id.producer.session}) {
        const std::size_t colon = rest.rfind(':');
        const auto parsed =
            colon != rest.npos ? parse_decimal<std::int64_t>(rest.substr(colon + 1)) : std::nullopt;
        if (!parsed) {
            return false;
        }
        *number = *parsed;
        rest = rest.substr(0, colon);
    }
    id.producer.type = Type::producer_id;
    id.producer.connection = rest;
    return rest.starts_with("ID:");
}

template <typename Number>
bool take_number(const wire::PropertyValue& value, Number& into) {
    std::optional<Number> number;
    jms::with_text(value, [&](std::string_view text) { number = parse_decimal<Number>(text); });
    into = number.value_or(into);
    return number.has_value();
}

} // namespace

NameList names_in(const Destination& destination) {
    NameList names;
    if (destination.type == Type::none) {
        names.refuse("there is no destination");
        return names;
    }
    const std::string_view text = to_utf8(destination.name);
    const bool is_composite = text.find(',') != text.npos;
    for (wire::Parts parts(text, ','); parts.has_more();) {
        const wire::Destination plain{kind_for(destination.type),
                                      is_composite ? trim(parts.next()) : parts.next()};
        if (!is_composite) {
            names.add(plain);
        } else if (!plain.bare_name.empty()) {
            names.add(
                wire::Destination::parse(plain.bare_name, wire::uri_spelling).value_or(plain));
        }
    }
    return names;
}

Destination destination_for(wire::Destination named) {
    return {destination_types[static_cast<std::size_t>(named.kind)], named.bare_name};
}

std::string_view to_utf8(std::string_view modified) {
    Normaliser normaliser(Body::to_read(modified));
    normaliser.advance();
    return modified.substr(0, normaliser.written_bytes());
}

void begin_frame(FrameBuilder& builder, const MessageHead& head) {
    if (head.destination.type == Type::topic && builder.has_last_sent_to(head.destination.name)) {
        builder.begin(head.destination.name);
    } else {
        const NameList names = names_in(head.destination);
        builder.begin(names.view(), names.error());
    }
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
    if (head.reply_to.type != Type::none) {
        const wire::Destination to{kind_for(head.reply_to.type), to_utf8(head.reply_to.name)};
        add_joined(builder, jms::reply_to, {to.prefix_in(wire::path_spelling), to.bare_name});
    }
    if (head.type == Type::text_message && head.content_bytes == 0 && !head.is_plain_text) {
        builder.add({kind_property, null_text_kind});
    }
    if (const auto* kind = std::ranges::find(opaque_kinds, head.type, &Named::type);
        kind != opaque_kinds.end()) {
        builder.add({kind_property, kind->name});
    }
    // A property takes one byte more in a frame than in a message, and has at least five there.
    builder.expect(head.content_bytes, head.tail_bytes + head.tail_bytes / 5 + tag_bytes_max);
}

Message::Message(const wire::Frame& frame, Body body, const TextScan& text)
    : frame_(frame), body_(body),
      type_(text.is_java_text() ? Type::text_message : Type::bytes_message),
      text_bytes_(text.size_in(Coding::modified_utf8)) {
    for (wire::PropertyReader reader(frame.properties()); const auto property = reader.next();) {
        take_header(*property);
    }
}

/// False for what is to stay a property.
bool Message::take_header(const wire::Property& property) {
    const auto& [name, value] = property;
    if (name == wire::identity_property) {
        return true;
    }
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
    if (const auto to = name == jms::reply_to ? wire::Destination::parse(*text, wire::path_spelling)
                                              : std::nullopt;
        to && !to->bare_name.empty()) {
        head_.reply_to = destination_for(*to);
        return true;
    }
    if (name == kind_property && text == null_text_kind && body_.empty()) {
        return is_null_text_ = true;
    }
    const auto* kind = std::ranges::find(opaque_kinds, *text, &Named::name);
    if (name == kind_property && kind != opaque_kinds.end() && !frame_.is_text()) {
        type_ = kind->type;
        return true;
    }
    return false;
}

void Message::write_content(Writer& writer) const {
    if (type_ == Type::text_message && !is_null_text_) {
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

// A client tells messages apart by their ids' numbers, and applications see the text.
void Message::write(Writer& writer, const SendInfo& info) const {
    MessageId id = head_.id;
    if (!info.broker_sequence || !split(id)) {
        id.producer = info.producer;
        id.sequence = static_cast<std::int64_t>(info.sequence);
    }
    writer.id(id.producer).destination(destination_for(info.destination));
    writer.zeros(2); // No transaction, and no original destination.
    writer.object(Type::message_id).string(id.text).id(id.producer);
    writer.number(id.sequence).number(info.broker_sequence.value_or(id.sequence));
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

    const std::optional<wire::Deal> deal = wire::Deal::of(frame_);
    writer.zeros(brokers_fields_bytes - 1)
        .boolean(deal && (deal->flags & wire::Deal::first_of_group) != 0);
}

} // namespace trunkline::gateway::openwire
