// Input: 0 for a JMS client or 1 for a broker, and then what that sends.

#include "protocols/openwire/worker/client.hh"
#include "protocols/openwire/worker/primitives.hh"
#include "services/activemq_bridge/worker/bridge.hh"
#include "tests/fuzz/harness.hh"
#include "tests/fuzz/worker.hh"

namespace trunkline::fuzz {
namespace {

using OpenWireEvent = gateway::openwire::Parser::Event;

std::string openwire_transcript(const std::vector<std::string_view>& pieces) {
    gateway::openwire::Parser parser(mib);
    return transcribe(parser, pieces, [&](const OpenWireEvent& event, std::string& out) {
        const gateway::openwire::MessageHead& head = parser.head();
        if (event.kind == OpenWireEvent::Kind::command || event.kind == OpenWireEvent::Kind::head) {
            out.append("#").append(std::to_string(parser.command().id));
        }
        if (event.kind == OpenWireEvent::Kind::head) {
            require(head.content_bytes + head.tail_bytes <= mib);
            out.append(head.destination.name).append(head.id.encoded);
            out.append(head.jms_type.value_or("")).append(std::to_string(head.content_bytes));
        }
        if (event.kind == OpenWireEvent::Kind::tail) {
            out.append(text_of(parser.tail().properties));
            for (gateway::openwire::PrimitiveReader map(parser.tail().properties);
                 const auto property = map.next();) {
                out.append(property->name);
            }
        }
        out.append(text_of(event.bytes));
    });
}

/// Each command states its size truly, and each message's properties can be read.
void check_openwire_replies(Bytes rest) {
    gateway::openwire::Parser parser(SIZE_MAX);
    while (!rest.empty()) {
        const OpenWireEvent event = parser.next(rest);
        const bool ends_a_pull = parser.head().type == gateway::openwire::Type::none &&
                                 parser.command().type == gateway::openwire::Type::message_dispatch;
        if (event.kind == OpenWireEvent::Kind::over_limit || ends_a_pull) {
            return;
        }
        require(event.fault.empty() && event.kind != OpenWireEvent::Kind::needs_input);
        if (event.kind == OpenWireEvent::Kind::tail) {
            gateway::openwire::PrimitiveReader map(parser.tail().properties);
            while (map.next()) {
            }
            require(map.ok());
        }
        rest = rest.subspan(event.used);
    }
}

} // namespace

bool openwire(std::string_view input) {
    const bool is_broker = take_digit(input, 2) != 0;
    require(openwire_transcript({input}) == openwire_transcript(cut(input)));

    Worker worker;
    Visitor visitor(worker);
    std::unique_ptr<dataplane::Task> connection;
    if (is_broker) {
        connection = std::make_unique<gateway::activemq_bridge::Bridge>(
            visitor.setup(), gateway::activemq_bridge::Bridge::Settings{"east_a", {"t"}});
    } else {
        connection = std::make_unique<gateway::openwire::Client>(visitor.setup(), "east_a");
    }
    worker.pipeline().adopt(*connection);
    const bool was_faultless = visitor.converse(*connection, cut_in_three(input));
    require(worker.were_properties_valid);
    check_openwire_replies(bytes_of(visitor.received));
    return was_faultless && !worker.bodies.empty();
}

} // namespace trunkline::fuzz
