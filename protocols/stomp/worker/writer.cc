#include "protocols/stomp/worker/writer.hh"

#include "protocols/websocket/worker/frame.hh"

namespace trunkline::gateway::stomp {
namespace {

/// Empty if the character stands for itself.
constexpr std::string_view escape_of(char character, Version version, bool is_name) {
    switch (character) {
    case '\n':
        return "\\n";
    case '\r':
        return version == Version::v1_1 ? "" : "\\r";
    case ':':
        return version != Version::v1_0 || is_name ? "\\c" : "";
    case '\\':
        return version != Version::v1_0 ? "\\\\" : "";
    case '\0':
        return "\xef\xbf\xbd"; // U+FFFD. Many clients would end the frame at a NUL.
    default:
        return "";
    }
}

/// Few texts have any, and a look-up is cheaper than that switch.
constexpr auto may_need_escape = [] {
    std::array<bool, 256> table{};
    for (std::size_t code = 0; code < table.size(); ++code) {
        table[code] = !escape_of(static_cast<char>(code), Version::v1_2, true).empty();
    }
    return table;
}();

bool may_need_escapes(std::string_view text) {
    bool found = false;
#pragma GCC unroll 8
    for (const char character : text) {
        found |= may_need_escape[static_cast<unsigned char>(character)];
    }
    return found;
}

} // namespace

Writer::Writer(Outbox& outbox, Version version, bool is_websocket, std::string_view command)
    : outbox_(outbox), version_(version), is_websocket_(is_websocket) {
    outbox_.begin();
    outbox_.add_all(command, "\n");
}

void Writer::add_escaped(std::string_view text, bool is_name) {
    std::size_t added = 0;
    for (std::size_t at = may_need_escapes(text) ? 0 : text.size(); at < text.size(); ++at) {
        if (const std::string_view escape = escape_of(text[at], version_, is_name);
            !escape.empty()) {
            outbox_.add_all(text.substr(added, at - added), escape);
            added = at + 1;
        }
    }
    outbox_.add(text.substr(added));
}

Writer& Writer::property(std::string_view name, std::string_view value) {
    add_escaped(name, true);
    outbox_.add(":");
    return end_header(value);
}

Writer& Writer::end_header(std::string_view value) {
    add_escaped(value, false);
    outbox_.add("\n");
    return *this;
}

// Browsers' clients read a text message more simply, but it must be UTF-8 throughout.
void Writer::end(Body body, bool is_utf8) {
    outbox_.add("\n");
    const bool is_text =
        is_websocket_ && is_utf8 && TextScan::of_whole(Body(outbox_.copied())).is_utf8();
    outbox_.add_body(body);
    outbox_.add(std::string_view("\0\n", is_websocket_ ? 1 : 2));
    if (is_websocket_) {
        websocket::end_message(outbox_,
                               is_text ? websocket::Opcode::text : websocket::Opcode::binary);
    }
}

} // namespace trunkline::gateway::stomp
