#pragma once

// How STOMP writes destinations, as ActiveMQ has it.

#include "protocols/messaging/worker/name_list.hh"
#include "protocols/stomp/worker/writer.hh"

namespace trunkline::gateway::stomp {

/// `/temp-queue/NAME` and `/temp-topic/NAME` are the connection's own. In the mesh such a one has
/// the connection's name in front.
class Paths {
public:
    explicit Paths(std::string_view connection) : own_prefix_{connection, ":"} {}

    struct Parsed {
        NameList names;
        std::string_view options; // What follows a question mark.
    };

    Parsed parse(std::optional<std::string_view> header) const;
    /// One destination with a prefix. Its name lies in `room`.
    std::optional<wire::Destination> parse_one(std::string_view path, wire::Name& room) const;
    bool is_own(wire::Destination destination) const {
        return wire::is_temporary(destination.kind) &&
               destination.bare_name.starts_with(own_prefix_.view());
    }
    void write(Writer& writer, std::string_view header, wire::Destination destination) const;

private:
    FixedString<50> own_prefix_;
};

} // namespace trunkline::gateway::stomp
