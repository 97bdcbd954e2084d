#pragma once

#include "gateway/session/outbox.hh"
#include "protocols/stomp/worker/parser.hh"

namespace trunkline::gateway::stomp {

/// Writes one frame into an outbox.
class Writer {
public:
    Writer(Outbox& outbox, Version version, bool is_websocket, std::string_view command);

    /// Escapes the value as the version has it. What a version cannot carry is escaped all the
    /// same, so that no text becomes a header of its own. The name and the prefix are ours.
    [[gnu::always_inline]] Writer& header(std::string_view name, std::string_view plain_prefix,
                                          std::string_view value) {
        outbox_.add_all(name, ":", plain_prefix);
        return end_header(value);
    }
    [[gnu::always_inline]] Writer& header(std::string_view name, std::string_view value) {
        return header(name, {}, value);
    }
    /// The same for a name that a user chose.
    Writer& property(std::string_view name, std::string_view value);
    /// For texts that need no escapes.
    [[gnu::always_inline]] Writer& plain(std::string_view name, std::string_view value) {
        outbox_.add_all(name, ":", value, "\n");
        return *this;
    }

    void end(Body body = {}, bool is_utf8 = true);

private:
    Writer& end_header(std::string_view value);
    void add_escaped(std::string_view text, bool is_name);

    Outbox& outbox_;
    Version version_;
    bool is_websocket_;
};

} // namespace trunkline::gateway::stomp
