#pragma once

// OpenWire's "loose" encoding, without its cache: what both ends use if either asks for it.
// Numbers are big-endian, and whatever may be null has a byte before it that says whether it is.

#include "gateway/session/outbox.hh"

#include <boost/endian/conversion.hpp>

namespace trunkline::gateway::openwire {

/// The fields that are used here are the same in all of these.
inline constexpr std::int32_t oldest_version = 10;
inline constexpr std::int32_t newest_version = 12;

enum class Type : std::uint8_t {
    none = 0,
    wire_format_info = 1,
    broker_info = 2,
    connection_info = 3,
    session_info = 4,
    consumer_info = 5,
    producer_info = 6,
    transaction_info = 7,
    destination_info = 8,
    remove_subscription_info = 9,
    keep_alive_info = 10,
    shutdown_info = 11,
    remove_info = 12,
    flush_command = 15,
    connection_error = 16,
    consumer_control = 17,
    connection_control = 18,
    producer_ack = 19,
    message_pull = 20,
    message_dispatch = 21,
    message_ack = 22,
    empty_message = 23,
    bytes_message = 24,
    map_message = 25,
    object_message = 26,
    stream_message = 27,
    text_message = 28,
    blob_message = 29,
    response = 30,
    exception_response = 31,
    queue = 100,
    topic = 101,
    temporary_queue = 102,
    temporary_topic = 103,
    message_id = 110,
    local_transaction_id = 111,
    xa_transaction_id = 112,
    connection_id = 120,
    session_id = 121,
    consumer_id = 122,
    producer_id = 123,
    broker_id = 124,
};

inline bool is_message(Type type) {
    return type >= Type::empty_message && type <= Type::blob_message;
}

struct Destination {
    Type type = Type::none;
    std::string_view name;
};

/// The id of a connection, a session, a consumer or a producer.
struct Id {
    Type type = Type::none;
    std::string_view connection;
    std::int64_t session = 0;
    std::int64_t value = 0;
    std::string_view encoded; // As it came, to be sent back.
};

struct MessageId {
    std::optional<std::string_view> text; // It stands for the rest, if it is there.
    Id producer;
    std::int64_t sequence = 0;
    std::int64_t broker_sequence = 0;
    std::string_view encoded;
};

struct TransactionId {
    Type type = Type::none;
    std::int64_t value = 0; // Of a local one.

    std::string_view key() const { return text_of(object_bytes(value)); }
};

/// Reads a command's fields in order. Reading past the end, or an object of the wrong type, yields
/// nothing and shows in ok(). Texts are left in Java's modified UTF-8.
class Reader {
public:
    explicit Reader(Bytes input) : bytes_(input) {}

    template <std::integral Number>
    Number number() {
        return boost::endian::big_to_native(bytes_.read<Number>());
    }
    bool boolean() { return number<std::uint8_t>() != 0; }
    std::string_view text(std::size_t size) { return bytes_.text(size); }
    std::string_view utf() { return text(number<std::uint16_t>()); }
    std::optional<std::string_view> string();
    Bytes byte_sequence();

    Destination destination();
    Id id();
    MessageId message_id();
    TransactionId transaction_id();
    void skip_broker_path();
    /// An exception's message.
    std::string_view throwable();

    Bytes rest() const { return bytes_.rest(); }
    bool is_short() const { return !bytes_.ok(); }
    bool ok() const { return bytes_.ok() && is_sound_; }
    void reject() { is_sound_ = false; }

private:
    Type object_type() { return boolean() ? Type{number<std::uint8_t>()} : Type::none; }
    std::string_view since(Bytes start) const {
        return text_of(start.first(start.size() - rest().size()));
    }

    ByteReader bytes_;
    bool is_sound_ = true;
};

/// Writes one command into an outbox.
class Writer {
public:
    Writer(Outbox& outbox, Type type);
    /// For all but WireFormatInfo.
    Writer(Outbox& outbox, Type type, std::int32_t command_id, bool wants_response = false)
        : Writer(outbox, type) {
        number(command_id).boolean(wants_response);
    }

    template <std::integral Number>
    Writer& number(Number value) {
        outbox_.add(object_bytes(boost::endian::native_to_big(value)));
        return *this;
    }
    Writer& boolean(bool value) { return number<std::uint8_t>(value ? 1 : 0); }
    /// Null objects, false flags and numbers that are 0 are all this.
    Writer& zeros(std::size_t count);
    Writer& encoded(std::string_view bytes);
    Writer& utf(std::string_view text);
    Writer& string(std::optional<std::string_view> text);

    Writer& object(Type type) { return boolean(true).number(static_cast<std::uint8_t>(type)); }
    Writer& destination(const Destination& destination);
    Writer& id(const Id& id);
    Writer& throwable(std::string_view java_class, std::string_view message);

    /// Leaves room for a number that fill() gives later.
    std::size_t reserve();
    void fill(std::size_t reserved, std::size_t number);
    void fill_with_size(std::size_t reserved);

    Outbox& outbox() { return outbox_; }
    void end();

private:
    Outbox& outbox_;
};

} // namespace trunkline::gateway::openwire
