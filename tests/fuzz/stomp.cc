// Input: what a STOMP client sends.

#include "protocols/stomp/worker/client.hh"
#include "tests/fuzz/harness.hh"
#include "tests/fuzz/worker.hh"

namespace trunkline::fuzz {
namespace {

std::string stomp_transcript(const std::vector<std::string_view>& pieces,
                             gateway::stomp::Version version) {
    using gateway::stomp::Parser;
    Parser parser;
    parser.set_version(version);
    return transcribe(parser, pieces, [&](const Parser::Event& event, std::string& out) {
        if (event.kind == Parser::Event::Kind::head) {
            require(parser.content_length().value_or(0) <= wire::body_bytes_max);
            out.append(parser.head().command);
            for (const auto& [name, value] : parser.head().headers) {
                out.append("[").append(name).append("=").append(value).append("]");
            }
        }
        out.append(text_of(event.body)).append(event.is_last ? ";" : "");
    });
}

/// Whatever a client put in its frames, those that it is sent are well formed.
void check_stomp_replies(std::string& replies) {
    using Kind = gateway::stomp::Parser::Event::Kind;
    gateway::stomp::Parser parser;
    for (MutableBytes rest = std::as_writable_bytes(std::span(replies));;) {
        const auto event = parser.next(rest);
        require(event.kind != Kind::malformed);
        if (event.kind == Kind::needs_input || event.kind == Kind::over_limit) {
            return;
        }
        const std::string_view command = parser.head().command;
        require(command == "CONNECTED" || command == "MESSAGE" || command == "RECEIPT" ||
                command == "ERROR");
        rest = rest.subspan(event.used);
    }
}

} // namespace

bool stomp(std::string_view input) {
    const auto version = static_cast<gateway::stomp::Version>(input.size() % 3);
    require(stomp_transcript({input}, version) == stomp_transcript(cut(input), version));

    Worker worker;
    Visitor visitor(worker);
    gateway::stomp::Client connection(visitor.setup(), false);
    worker.pipeline().adopt(connection);
    const bool was_faultless = visitor.converse(connection, cut_in_three(input));
    require(worker.were_properties_valid);
    check_stomp_replies(visitor.received);
    return was_faultless && !worker.bodies.empty();
}

} // namespace trunkline::fuzz
