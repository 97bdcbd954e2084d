// Input: a digit that chooses an HTTP request to upgrade, or a client's frames after one: for a
// wsapi stream, for wsapi's requests or for STOMP.

#include "protocols/stomp/worker/client.hh"
#include "protocols/websocket/upgrade.hh"
#include "protocols/wsapi/worker/api_socket.hh"
#include "protocols/wsapi/worker/stream.hh"
#include "tests/fuzz/harness.hh"
#include "tests/fuzz/worker.hh"
#include "tests/unit/protocols/memory_stream.hh"

namespace trunkline::fuzz {
namespace {

std::string upgrade_transcript(const std::vector<std::string_view>& pieces) {
    namespace ws = gateway::websocket;
    std::string input;
    for (const std::string_view piece : pieces) {
        const auto parsed = ws::parse_upgrade(text_of(alone(input.append(piece))));
        if (const auto* upgrade = parsed ? std::get_if<ws::Upgrade>(&*parsed) : nullptr) {
            require(upgrade->request_bytes <= std::min(input.size(), ws::request_bytes_max));
            return upgrade->accept("") + upgrade->path + upgrade->key;
        }
        if (parsed) {
            require(std::get<ws::Rejection>(*parsed).response().starts_with("HTTP/1.1 4"));
            return "";
        }
    }
    require(input.size() < ws::request_bytes_max);
    return "";
}

std::string websocket_transcript(const std::vector<std::string_view>& pieces) {
    gateway::MemoryStream stream;
    gateway::websocket::Reader reader(stream);
    std::string out;
    for (const std::string_view piece : pieces) {
        stream.unread = bytes_of(piece);
        while (const auto part = reader.next()) {
            require(!is_control(part->opcode) ||
                    part->bytes.size() <= gateway::websocket::control_bytes_max);
            // Whether a message has begun before its first byte depends on the cut.
            out.append(text_of(part->bytes)).append(part->is_last ? 1 : 0, char(part->opcode));
        }
    }
    return out;
}

/// A browser closes the connection on a text that is not UTF-8.
void check_websocket_replies(Bytes replies) {
    for (ByteReader reader(replies); !reader.rest().empty();) {
        const auto opcode = gateway::websocket::Opcode(reader.read<std::uint8_t>() ^ 0x80U);
        std::uint64_t size = reader.read<std::uint8_t>();
        size = size == 126   ? boost::endian::big_to_native(reader.read<std::uint16_t>())
               : size == 127 ? boost::endian::big_to_native(reader.read<std::uint64_t>())
                             : size;
        const std::string_view payload = reader.text(size);
        require(reader.ok() && opcode <= gateway::websocket::Opcode::pong);
        require(opcode != gateway::websocket::Opcode::text ||
                gateway::TextScan::of_whole(gateway::Body::to_read(payload)).is_utf8());
    }
}

std::unique_ptr<dataplane::Task> open_service(unsigned service, Worker& worker, Visitor& visitor) {
    if (service == 1) {
        auto stream = std::make_unique<gateway::wsapi::Stream>(visitor.setup());
        worker.on_control_record = [to = stream.get()](std::string_view handshake) {
            to->on_command(gateway::wsapi::StreamTerms::parse(handshake));
        };
        return stream;
    }
    if (service == 2) {
        auto socket = std::make_unique<gateway::wsapi::ApiSocket>(visitor.setup());
        worker.on_control_record = [&worker, to = socket.get()](std::string_view request) {
            require(request.size() <= wire::call_bytes_max);
            to->send_control_record(
                worker.pipeline().context().memory.published.copy_of(bytes_of("{}")));
        };
        return socket;
    }
    return std::make_unique<gateway::stomp::Client>(visitor.setup(), true);
}

} // namespace

bool websocket(std::string_view input) {
    const unsigned service = take_digit(input, 4);
    if (service == 0) {
        const std::string whole = upgrade_transcript({input});
        require(whole == upgrade_transcript(cut_in_three(input)));
        return !whole.empty();
    }
    require(websocket_transcript({input}) == websocket_transcript(cut(input)));

    Worker worker;
    Visitor visitor(worker);
    const std::unique_ptr<dataplane::Task> connection = open_service(service, worker, visitor);
    worker.pipeline().adopt(*connection);
    const bool was_faultless = visitor.converse(*connection, cut_in_three(input));
    require(worker.were_properties_valid);
    check_websocket_replies(bytes_of(visitor.received));
    return was_faultless && !visitor.received.empty();
}

} // namespace trunkline::fuzz
