#include "protocols/openwire/worker/parser.hh"

#include "gateway/session/reasons.hh"

namespace trunkline::gateway::openwire {
namespace {

using Kind = Parser::Event::Kind;

constexpr std::size_t size_bytes = sizeof(std::uint32_t);

Parser::Event reject(Kind kind, std::string_view fault) {
    return {.kind = kind, .fault = fault};
}

Command read_command(Reader& reader) {
    const Type type{reader.number<std::uint8_t>()};
    if (type == Type::wire_format_info || type == Type::none) {
        return {type};
    }
    return {type, reader.number<std::int32_t>(), reader.boolean()};
}

void read_message_head(Reader& reader, MessageHead& head) {
    head.producer = reader.id();
    head.destination = reader.destination();
    head.transaction = reader.transaction_id();
    reader.destination(); // The original ones, of a message that a broker has moved.
    head.id = reader.message_id();
    reader.transaction_id();
    head.group = reader.string();
    head.group_sequence = reader.number<std::int32_t>();
    head.correlation_id = reader.string();
    head.is_persistent = reader.boolean();
    head.expires_at_ms = reader.number<std::int64_t>();
    head.priority = reader.number<std::int8_t>();
    head.reply_to = reader.destination();
    head.timestamp = reader.number<std::int64_t>();
    head.jms_type = reader.string();
    head.content_bytes = reader.boolean() ? reader.number<std::uint32_t>() : 0;

    if (head.type == Type::text_message && head.content_bytes >= size_bytes) {
        Reader ahead = reader;
        head.is_plain_text = ahead.number<std::uint32_t>() == head.content_bytes - size_bytes;
        if (head.is_plain_text || ahead.is_short()) {
            reader = ahead;
            head.content_bytes -= size_bytes;
        }
    }
}

} // namespace

Parser::Event Parser::next(Bytes input) {
    if (!is_in_message_) {
        return next_command(input);
    }
    if (content_bytes_due_ == 0) {
        return next_tail(input);
    }
    const Bytes piece = input.first(std::min(input.size(), content_bytes_due_));
    content_bytes_due_ -= piece.size();
    return {piece.empty() ? Kind::needs_input : Kind::content, piece.size(), piece};
}

Parser::Event Parser::next_command(Bytes input) {
    if (input.size() <= size_bytes) {
        return {Kind::needs_input, 0};
    }
    const std::size_t size = Reader(input).number<std::uint32_t>();
    const Bytes start =
        input.subspan(size_bytes, std::min({input.size() - size_bytes, size, part_bytes_max}));
    if (const Type type = load<Type>(&input[size_bytes]);
        is_message(type) || type == Type::message_dispatch) {
        return size <= message_bytes_max_ ? next_head(start, size)
                                          : reject(Kind::over_limit, body_too_large_reason);
    }
    if (size > part_bytes_max) {
        return reject(Kind::over_limit, "that is not OpenWire, or a command of over 64 KiB");
    }
    if (start.size() < size) {
        return {Kind::needs_input, 0};
    }
    Reader reader(start);
    command_ = read_command(reader);
    return reader.ok() ? Event{Kind::command, size_bytes + size, reader.rest()}
                       : reject(Kind::malformed, "malformed OpenWire command");
}

Parser::Event Parser::next_head(Bytes start, std::size_t command_bytes) {
    Reader reader(start);
    command_ = read_command(reader);
    head_ = {.type = command_.type};
    if (command_.type == Type::message_dispatch) {
        head_.consumer = reader.id();
        reader.destination();
        head_.type = reader.boolean() ? read_command(reader).type : Type::none;
    }
    read_message_head(reader, head_);

    const std::size_t used = start.size() - reader.rest().size();
    if (reader.is_short() && start.size() < command_bytes) {
        return start.size() < part_bytes_max
                   ? Event{Kind::needs_input, 0}
                   : reject(Kind::over_limit, "a message's headers can have 32 KiB at most");
    }
    if (!reader.ok() || !is_message(head_.type) || head_.content_bytes > command_bytes - used) {
        return reject(Kind::malformed, "malformed OpenWire message");
    }
    is_in_message_ = true;
    content_bytes_due_ = head_.content_bytes;
    tail_bytes_due_ = head_.tail_bytes = command_bytes - used - head_.content_bytes;
    return {Kind::head, size_bytes + used};
}

// One that is too large costs only its own message, since the next command's start is known.
Parser::Event Parser::next_tail(Bytes input) {
    const bool is_skipped = head_.tail_bytes > part_bytes_max;
    if (input.size() < tail_bytes_due_) {
        const std::size_t used = is_skipped ? input.size() : 0;
        tail_bytes_due_ -= used;
        return {Kind::needs_input, used};
    }
    Reader reader(input.first(is_skipped ? 0 : tail_bytes_due_));
    tail_.properties = reader.byte_sequence();
    if (reader.boolean()) {
        reader.reject(); // Only advisories carry an object here.
    }
    reader.id();
    tail_.is_compressed = reader.boolean();
    tail_.is_readable = reader.ok();
    is_in_message_ = false;
    return {Kind::tail, tail_bytes_due_};
}

} // namespace trunkline::gateway::openwire
