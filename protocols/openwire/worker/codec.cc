#include "protocols/openwire/worker/codec.hh"

namespace trunkline::gateway::openwire {

std::optional<std::string_view> Reader::string() {
    return boolean() ? std::optional(utf()) : std::nullopt;
}

Bytes Reader::byte_sequence() {
    return boolean() ? bytes_.take(number<std::uint32_t>()) : Bytes{};
}

Destination Reader::destination() {
    const Type type = object_type();
    if (type >= Type::queue && type <= Type::temporary_topic) {
        return {type, string().value_or("")};
    }
    is_sound_ &= type == Type::none;
    return {};
}

Id Reader::id() {
    const Bytes start = rest();
    Id id{object_type()};
    if (id.type < Type::connection_id || id.type > Type::broker_id) {
        is_sound_ &= id.type == Type::none;
        return {};
    }
    id.connection = string().value_or("");
    if (id.type == Type::producer_id) {
        id.value = number<std::int64_t>();
    }
    if (id.type != Type::connection_id && id.type != Type::broker_id) {
        id.session = number<std::int64_t>();
    }
    if (id.type == Type::consumer_id) {
        id.value = number<std::int64_t>();
    }
    id.encoded = since(start);
    return id;
}

MessageId Reader::message_id() {
    const Bytes start = rest();
    if (const Type type = object_type(); type != Type::message_id) {
        is_sound_ &= type == Type::none;
        return {};
    }
    MessageId message{string(), id(), number<std::int64_t>(), number<std::int64_t>()};
    message.encoded = since(start);
    return message;
}

TransactionId Reader::transaction_id() {
    const Type type = object_type();
    std::int64_t value = 0;
    if (type == Type::local_transaction_id) {
        value = number<std::int64_t>();
        id();
    } else if (type == Type::xa_transaction_id) {
        number<std::int32_t>();
        byte_sequence();
        byte_sequence();
    } else {
        is_sound_ &= type == Type::none;
    }
    return {type, value};
}

void Reader::skip_broker_path() {
    for (unsigned left = boolean() ? number<std::uint16_t>() : 0; left > 0 && ok(); --left) {
        id();
    }
}

std::string_view Reader::throwable() {
    if (!boolean()) {
        return {};
    }
    const std::string_view java_class = string().value_or("");
    return string().value_or(java_class);
}

Writer::Writer(Outbox& outbox, Type type) : outbox_(outbox) {
    outbox_.begin();
    reserve();
    number(static_cast<std::uint8_t>(type));
}

Writer& Writer::zeros(std::size_t count) {
    std::ranges::fill(outbox_.extend(count), std::byte{0});
    return *this;
}

Writer& Writer::encoded(std::string_view bytes) {
    outbox_.add(bytes);
    return *this;
}

// A text that might be too long for its 16-bit size, as only one of NULs or bad bytes can, is cut.
Writer& Writer::utf(std::string_view text) {
    if (text.size() > UINT16_MAX / 3) {
        const TextScan scan = TextScan::of_whole(Body::to_read(text));
        const bool fits = scan.is_utf8() && scan.size_in(Coding::modified_utf8) <= UINT16_MAX;
        text = fits ? text : text.substr(0, UINT16_MAX / 3);
    }
    const MutableBytes size = outbox_.extend(sizeof(std::uint16_t));
    const std::size_t start = outbox_.copied().size();
    outbox_.add(Recoder(text, Coding::modified_utf8));
    store(size.data(), boost::endian::native_to_big(
                           static_cast<std::uint16_t>(outbox_.copied().size() - start)));
    return *this;
}

Writer& Writer::string(std::optional<std::string_view> text) {
    boolean(text.has_value());
    return text ? utf(*text) : *this;
}

Writer& Writer::destination(const Destination& destination) {
    return destination.type == Type::none ? zeros(1)
                                          : object(destination.type).string(destination.name);
}

Writer& Writer::id(const Id& id) {
    object(id.type).string(id.connection);
    if (id.type == Type::producer_id) {
        number(id.value).number(id.session);
    } else if (id.type == Type::consumer_id) {
        number(id.session).number(id.value);
    } else if (id.type == Type::session_id) {
        number(id.session);
    }
    return *this;
}

Writer& Writer::throwable(std::string_view java_class, std::string_view message) {
    return boolean(true).string(java_class).string(message);
}

std::size_t Writer::reserve() {
    const std::size_t at = outbox_.copied().size();
    number<std::uint32_t>(0);
    return at;
}

void Writer::fill(std::size_t reserved, std::size_t number) {
    store(&outbox_.copied()[reserved],
          boost::endian::native_to_big(static_cast<std::uint32_t>(number)));
}

void Writer::fill_with_size(std::size_t reserved) {
    fill(reserved, outbox_.copied().size() - reserved - sizeof(std::uint32_t));
}

void Writer::end() {
    fill(0, outbox_.message_bytes() - sizeof(std::uint32_t));
}

} // namespace trunkline::gateway::openwire
