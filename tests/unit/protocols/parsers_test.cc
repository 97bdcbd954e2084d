#include "protocols/openwire/worker/parser.hh"
#include "protocols/stomp/worker/parser.hh"
#include "protocols/websocket/upgrade.hh"
#include "protocols/websocket/worker/reader.hh"
#include "tests/unit/protocols/memory_stream.hh"
#include "tests/unit/protocols/splits.hh"

#include <gmock/gmock.h>

namespace trunkline::gateway {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

auto stomp_in(stomp::Version version) {
    return [version](const Cuts& pieces) {
        stomp::Parser parser;
        parser.set_version(version);
        return transcribe(parser, pieces, [&](const stomp::Parser::Event& event, std::string& out) {
            if (event.kind == stomp::Parser::Event::Kind::head) {
                out.append(parser.head().command);
                for (const auto& [name, value] : parser.head().headers) {
                    out.append("[").append(name).append("=").append(value).append("]");
                }
            }
            out.append(text_of(event.body)).append(event.is_last ? ";" : "");
        });
    };
}

const std::string stomp_frames = "\n\r\nSEND\r\na\\c:x\\n\\r\\\\\\q\r\na\\c:second\n\r\ntext\0\n\n"
                                 "SEND\ncontent-length:3\n\n\0\n\0\0ACK\nid: 7 \n\n\0"s;

TEST(StompParser, ReadsEachVersionHoweverItIsSplit) {
    const std::string middle = "SEND[content-length=3]\0\n\0;"s;
    EXPECT_EQ(parse_every_way(stomp_frames, stomp_in(stomp::Version::v1_2)),
              "SEND[a:=x\n\r\\\\q]text;" + middle + "ACK[id= 7 ];");
    EXPECT_EQ(parse_every_way(stomp_frames, stomp_in(stomp::Version::v1_1)),
              "SEND[a:=x\n\\r\\\\q]text;" + middle + "ACK[id= 7 ];");
    EXPECT_EQ(parse_every_way(stomp_frames, stomp_in(stomp::Version::v1_0)),
              "SEND[a\\c=x\\n\\r\\\\\\q]text;" + middle + "ACK[id=7];");
}

TEST(StompParser, FindsTheSameFaultsHoweverItIsSplit) {
    const auto parse = stomp_in(stomp::Version::v1_2);
    const auto head_of = [](std::size_t size) {
        return "SEND\nh:" + std::string(size - 9, 'x') + "\n\n";
    };
    EXPECT_THAT(parse_every_way(head_of(stomp::head_bytes_max), parse),
                testing::Not(HasSubstr("fault")));
    EXPECT_THAT(parse_every_way(head_of(stomp::head_bytes_max + 1), parse), HasSubstr("32 KiB"));
    EXPECT_THAT(parse_every_way("SEND\ncontent-length:-1\n\n", parse), HasSubstr("count of bytes"));
    EXPECT_THAT(parse_every_way("SEND\ncontent-length:2\n\nabc", parse), HasSubstr("NUL"));
    parse_damaged_every_way(stomp_frames, parse);
}

std::string openwire_commands() {
    using openwire::Type;
    Outbox outbox;
    openwire::Writer(outbox, Type::keep_alive_info, 1).end();
    openwire::Writer message(outbox, Type::text_message, 2, true);
    message.id({Type::producer_id, "c", 1, 2}).destination({Type::topic, "news"}).zeros(4);
    message.zeros(1 + 4).string("asked").zeros(1 + 8 + 1 + 1 + 8 + 1);
    message.boolean(true).number(4 + 5).number(5).encoded("hello");
    message.boolean(true).number(2).encoded("pp").zeros(2).boolean(false).zeros(30).end();
    openwire::Writer(outbox, Type::shutdown_info, 3).end();
    MemoryStream stream;
    outbox.write_to(stream);
    return stream.written;
}

std::string parse_openwire(const Cuts& pieces) {
    using Kind = openwire::Parser::Event::Kind;
    openwire::Parser parser(mib);
    return transcribe(parser, pieces, [&](const openwire::Parser::Event& event, std::string& out) {
        if (event.kind == Kind::command || event.kind == Kind::head) {
            out.append("#").append(std::to_string(parser.command().id));
        }
        if (event.kind == Kind::head) {
            out.append(parser.head().destination.name)
                .append(parser.head().correlation_id.value_or(""));
        }
        out.append(text_of(event.kind == Kind::tail ? parser.tail().properties : event.bytes));
    });
}

TEST(OpenWireParser, ReadsTheSameHoweverItIsSplit) {
    EXPECT_EQ(parse_every_way(openwire_commands(), parse_openwire), "#1#2newsaskedhellopp#3");
    parse_damaged_every_way(openwire_commands(), parse_openwire);
}

std::string masked(unsigned char first, std::string payload) {
    const std::string mask = "\x01\x80\x7f\xff";
    for (std::size_t at = 0; at < payload.size(); ++at) {
        payload[at] = static_cast<char>(payload[at] ^ mask[at % 4]);
    }
    std::string frame(text_of(websocket::FrameHead({}, payload.size()).bytes()));
    frame[0] = static_cast<char>(first);
    frame[1] = static_cast<char>(frame[1] | 0x80);
    return frame + mask + payload;
}

std::string parse_websocket(const Cuts& pieces) {
    MemoryStream stream;
    websocket::Reader reader(stream);
    std::string out;
    for (const std::string_view piece : pieces) {
        stream.unread = bytes_of(piece);
        while (const auto part = reader.next()) {
            out.append(part->is_first ? "<" + std::to_string(static_cast<int>(part->opcode)) : "");
            out.append(text_of(part->bytes)).append(part->is_last ? ">" : "");
        }
    }
    return out.append(reader.fault());
}

TEST(WebSocketReader, ReadsTheSameHoweverItIsSplit) {
    const std::string frames = masked(0x01, "frag") + masked(0x89, "ping") + masked(0x00, "") +
                               masked(0x80, "ment") + masked(0x82, "") + masked(0x88, "");
    EXPECT_EQ(parse_every_way(frames, parse_websocket), "<1frag<9ping>ment><2><8>");
    const std::string large(70'000, 'x');
    EXPECT_EQ(parse_every_way(masked(0x82, large), parse_websocket), "<2" + large + ">");
    EXPECT_THAT(parse_every_way(masked(0x01, "a") + masked(0x81, "b"), parse_websocket),
                HasSubstr("out of order"));
    parse_damaged_every_way(frames, parse_websocket);
}

std::string parse_request(const Cuts& pieces) {
    std::string input;
    for (const std::string_view piece : pieces) {
        if (const auto parsed = websocket::parse_upgrade(input.append(piece))) {
            const auto* upgrade = std::get_if<websocket::Upgrade>(&*parsed);
            return upgrade != nullptr
                       ? upgrade->path + " " + upgrade->key + " " +
                             std::to_string(upgrade->request_bytes)
                       : std::to_string(std::get<websocket::Rejection>(*parsed).status);
        }
    }
    return "incomplete";
}

TEST(Upgrade, IsReadTheSameHoweverItIsSplit) {
    const std::string start = "GET /api/dataplane?a HTTP/1.1\r\nHost: h\r\nupgrade: WebSocket\r\n"
                              "Connection: keep-alive, Upgrade\r\nSec-WebSocket-Key: k\r\n"
                              "Sec-WebSocket-Version: 13\r\nAuthorization: basic dTpzZWM6cmV0\r\n";
    EXPECT_EQ(parse_every_way(start + "\r\nearly", parse_request),
              "/api/dataplane sec:ret " + std::to_string(start.size() + 2));
    EXPECT_EQ(parse_every_way(start + "Pad: " + std::string(9000, 'x') + "\r\n\r\n", parse_request),
              "431");
    EXPECT_EQ(parse_every_way("GET / HTTP/1.1\r\n\r\n", parse_request), "426");
}

} // namespace
} // namespace trunkline::gateway
