#include "base/memory/buffer_pool.hh"
#include "protocols/messaging/worker/heartbeat.hh"
#include "protocols/openwire/worker/inflater.hh"
#include "protocols/websocket/worker/frame.hh"
#include "tests/unit/protocols/memory_stream.hh"
#include "tests/unit/protocols/splits.hh"

#include <zlib.h>

namespace trunkline::gateway {
namespace {

using namespace std::literals;

/// A body with a buffer for each piece.
struct Chain {
    explicit Chain(const Cuts& pieces) {
        BufferRef* link = &first;
        for (const std::string_view piece : pieces) {
            *link = pool().copy_of(bytes_of(piece));
            link = &(*link)->next;
        }
    }
    static BufferPool& pool() {
        static BufferPool shared(8 * mib);
        return shared;
    }
    Body body() const { return {*first, 0, chain_size(first.get())}; }

    BufferRef first;
};

std::string all_of(Recoder recoder) {
    std::string text;
    for (Bytes piece = recoder.next(); !piece.empty(); piece = recoder.next()) {
        text.append(text_of(piece));
    }
    return text;
}

auto recode_as(Coding coding) {
    return [coding](const Cuts& pieces) {
        const Chain chain(pieces);
        const std::string text = all_of({chain.body(), coding});
        const TextScan scan = TextScan::of_whole(chain.body());
        EXPECT_TRUE(!scan.is_utf8() || scan.size_in(coding) == text.size());
        return scan.is_utf8() ? text : "not UTF-8: " + text;
    };
}

const std::string padding(100, '.');
const std::string standard = padding + "é\0水\"🚚\\한"s + padding;
const std::string modified = padding + "é\xc0\x80水\"\xed\xa0\xbd\xed\xba\x9a\\한" + padding;

TEST(Recoder, GivesEachCodingWhereverTheBuffersEnd) {
    EXPECT_EQ(parse_every_way(standard, recode_as(Coding::bytes)), standard);
    EXPECT_EQ(recode_as(Coding::json)({std::string(200, '\n')}).size(), 1200U);
    EXPECT_EQ(parse_every_way(standard, recode_as(Coding::modified_utf8)), modified);
    EXPECT_EQ(parse_every_way(standard, recode_as(Coding::json)),
              padding + R"(é\u0000水\u0022🚚\u005c한)" + padding);
    EXPECT_EQ(parse_every_way("a\xe9z\xf0\x9f", recode_as(Coding::json)),
              "not UTF-8: a\uFFFDz\uFFFD\uFFFD");
}

TEST(Normaliser, UndoesJavasCodingInPlace) {
    const auto undo = [](const Cuts& pieces) {
        const Chain chain(pieces);
        Normaliser normaliser(chain.body());
        while (!normaliser.is_done()) {
            normaliser.advance();
        }
        return all_of({Body(*chain.first, 0, normaliser.written_bytes()), Coding::bytes});
    };
    EXPECT_EQ(parse_every_way(modified, undo), standard);
    EXPECT_EQ(parse_every_way(standard, undo), standard);
    const std::string unpaired = "\xed\xa0\xbd.\xed\xba\x9a\xed\xa0\xc0";
    EXPECT_EQ(parse_every_way(unpaired, undo), unpaired);
}

TEST(Inflater, GivesTheSameWhereverTheBuffersEnd) {
    const std::string text = "skip" + std::string(50'000, 'z') + standard;
    std::string packed(1000, '\0');
    uLongf size = packed.size();
    compress(reinterpret_cast<Bytef*>(packed.data()), &size,
             reinterpret_cast<const Bytef*>(text.data()), text.size());
    packed.resize(size);
    openwire::Inflater inflater;
    const auto inflate = [&](const Cuts& pieces) {
        const Chain chain(pieces);
        std::string out;
        for (inflater.begin(chain.body(), 4, {}); !inflater.is_done();) {
            out.append(text_of(inflater.next()));
        }
        return inflater.is_damaged() ? "damaged" : out;
    };
    EXPECT_EQ(parse_every_way(packed, inflate), text.substr(4));
    EXPECT_EQ(parse_every_way(packed.substr(0, size - 5), inflate), "damaged");
}

TEST(Outbox, KeepsALargeBodyInItsPlaceThroughShortWrites) {
    const std::string large(5000, 'b');
    Outbox outbox;
    outbox.begin();
    outbox.add("head");
    outbox.add_body(Chain({large, large}).body());
    outbox.add("tail");
    websocket::end_message(outbox, websocket::Opcode::binary);
    EXPECT_FALSE(outbox.has_room_for_frame());
    outbox.begin();
    outbox.add("reply");
    websocket::end_message(outbox, websocket::Opcode::text);

    MemoryStream stream;
    while (!outbox.empty()) {
        stream.room = 7;
        ASSERT_GT(outbox.write_to(stream), 0U);
    }
    EXPECT_EQ(stream.written, "\x82\x7e\x27\x18head" + large + large + "tail\x81\x05reply");
    EXPECT_EQ(Chain::pool().used_bytes(), 0U);
}

TEST(Heartbeat, BeatsEarlyAndBearsLateness) {
    const Time start = Time{} + 1h;
    Heartbeat heartbeat;
    heartbeat.start(1s, 3s, start);
    EXPECT_LT(heartbeat.beat_at(), start + 1s);
    heartbeat.note_heard(start + 4s);
    EXPECT_EQ(heartbeat.dead_at(), start + 10s);
    heartbeat.start(0s, 0s, start);
    EXPECT_EQ(std::min(heartbeat.beat_at(), heartbeat.dead_at()), never);
}

} // namespace
} // namespace trunkline::gateway
