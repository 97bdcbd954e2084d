#include "perf/brokers/broker_protocols.hh"

#include "base/bytes.hh"

#include <charconv>
#include <stdexcept>

namespace trunkline::perf {
namespace {

using namespace std::literals;
using Kind = Utterance::Kind;

constexpr std::size_t not_found = std::string_view::npos;

[[noreturn]] void reject(std::string_view said) {
    throw std::runtime_error("the server said: " + std::string(said.substr(0, 500)));
}

std::size_t parse_length(std::string_view digits) {
    std::uint32_t length = 0;
    if (std::from_chars(digits.begin(), digits.end(), length).ec != std::errc()) {
        reject(digits);
    }
    return length;
}

std::optional<Utterance> parse_stomp(std::string_view input) {
    constexpr std::string_view length_header = "content-length:";
    if (input.starts_with('\n')) {
        return Utterance{Kind::other, 1};
    }
    std::optional<std::size_t> body_bytes;
    std::size_t start = 0;
    for (std::size_t end = 0; (end = input.find('\n', start)) != start; start = end + 1) {
        if (end == not_found) {
            return std::nullopt;
        }
        if (const auto line = input.substr(start, end - start); line.starts_with(length_header)) {
            body_bytes = parse_length(line.substr(length_header.size()));
        }
    }
    ++start;
    const std::size_t end = body_bytes ? start + *body_bytes : input.find('\0', start);
    if (end >= input.size()) {
        return std::nullopt;
    }
    if (input.starts_with("MESSAGE\n") && input[end] == '\0') {
        return Utterance{Kind::message, end + 1, input.substr(start, end - start)};
    }
    if (input.starts_with("CONNECTED\n") || input.starts_with("RECEIPT\n")) {
        return Utterance{Kind::confirmation, end + 1};
    }
    reject(input.substr(0, end));
}

std::optional<Utterance> parse_nats(std::string_view input) {
    const std::size_t newline = input.find('\n');
    if (newline == not_found) {
        return std::nullopt;
    }
    const std::string_view line = input.substr(0, newline + 1);
    if (line.starts_with("MSG ")) {
        const std::size_t body_bytes = parse_length(line.substr(line.rfind(' ') + 1));
        const std::size_t length = line.size() + body_bytes + "\r\n"sv.size();
        if (length > input.size()) {
            return std::nullopt;
        }
        return Utterance{Kind::message, length, input.substr(line.size(), body_bytes)};
    }
    if (line == "PING\r\n") {
        return Utterance{Kind::ping, line.size()};
    }
    if (line == "PONG\r\n") {
        return Utterance{Kind::confirmation, line.size()};
    }
    if (line.starts_with("INFO ")) {
        return Utterance{Kind::other, line.size()};
    }
    reject(line);
}

std::optional<Utterance> parse_tunnel(std::string_view input) {
    constexpr std::size_t head_bytes = sizeof(std::uint32_t);
    if (input.size() < head_bytes) {
        return std::nullopt;
    }
    const std::size_t body_bytes = load<std::uint32_t>(bytes_of(input).data());
    if (head_bytes + body_bytes > input.size()) {
        return std::nullopt;
    }
    return Utterance{Kind::message, head_bytes + body_bytes, input.substr(head_bytes, body_bytes)};
}

} // namespace

BrokerProtocol stomp_protocol(const std::string& destination) {
    return {
        .opened = "CONNECT\naccept-version:1.2\nhost:localhost\n\n\0"s,
        .subscription = "SUBSCRIBE\nid:1\ndestination:" + destination +
                        "\nreceipt:1\nactivemq.prefetchSize:32766\n\n\0"s,
        .pong = "",
        .head =
            [destination](std::size_t body_bytes) {
                return "SEND\ndestination:" + destination +
                       "\ncontent-length:" + std::to_string(body_bytes) + "\n\n";
            },
        .tail = "\0"sv,
        .parse = parse_stomp,
    };
}

BrokerProtocol nats_protocol() {
    return {
        .opened = "CONNECT {\"verbose\":false}\r\nPING\r\n",
        .subscription = "SUB load 1\r\nPING\r\n",
        .pong = "PONG\r\n",
        .head =
            [](std::size_t body_bytes) {
                return "PUB load " + std::to_string(body_bytes) + "\r\n";
            },
        .tail = "\r\n",
        .parse = parse_nats,
    };
}

BrokerProtocol tunnel_protocol() {
    return {
        .head =
            [](std::size_t body_bytes) {
                const auto length = static_cast<std::uint32_t>(body_bytes);
                return std::string(reinterpret_cast<const char*>(&length), sizeof length);
            },
        .parse = parse_tunnel,
    };
}

} // namespace trunkline::perf
