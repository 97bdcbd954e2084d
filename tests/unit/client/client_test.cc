#include "base/time.hh"
#include "tests/unit/client/scripted_gateway.hh"
#include "wire/frame.hh"
#include "wire/topic.hh"

#include <sys/time.h>

#include <csignal>
#include <future>

namespace trunkline::client {
namespace {

/// Delivers each frame to the one subscription before it reads on, until it has seen a flush.
void echo(Peer& peer) {
    const std::uint32_t id = peer.confirm(RecordKind::subscribe);
    Request request = peer.next();
    for (; request.header.kind == RecordKind::publish; request = peer.next()) {
        peer.send(RecordKind::deliver, id, request.body);
    }
    peer.send(RecordKind::done, request.header.id);
    peer.await_close();
}

std::string pattern(std::size_t size) {
    std::string text = std::to_string(size) + " bytes;";
    while (text.size() < size) {
        text += text;
    }
    return text.substr(0, size);
}

std::string gap_notice(std::uint64_t frames, wire::GapCause cause) {
    return std::string(text_of(object_bytes(wire::GapNotice{frames, cause, 4}))).append("w_gw");
}

TEST_P(ScriptedGateway, AFrameKeepsEveryField) {
    play([&] { echo(*admit()); });
    Client client(options);
    EXPECT_EQ(client.gateway(), "east_gw");
    const SubscriptionId id = client.subscribe("global.event").id;
    const std::vector<Property> properties = {{"n", 7}, {"s", "text"}, {"d", 0.5}, {"b", true}};
    const std::uint64_t start_ms = wall_clock_ms();
    client.publish("global.event", "body", {"key", properties, 9, std::chrono::minutes(1), true});
    client.publish("global.event.3", "", {.more = true});
    client.flush(patience);

    const auto first = std::get<Message>(client.receive().value());
    EXPECT_EQ(first.subscription(), id);
    EXPECT_EQ(first.text(), "body");
    EXPECT_EQ(first.key_hash(), wire::hash_shard_key("key"));
    EXPECT_EQ(first.properties(), properties);
    EXPECT_EQ(first.property("s"), PropertyValue("text"));
    EXPECT_FALSE(first.property("missing"));
    EXPECT_EQ(first.priority(), 9);
    EXPECT_GE(first.expires_at_ms(), start_ms + 60000);
    EXPECT_TRUE(first.is_text());

    const auto second = std::get<Message>(client.receive().value());
    EXPECT_EQ(second.topic(), "global.event");
    EXPECT_EQ(second.key_hash(), 3);
    EXPECT_FALSE(second.expires_at_ms() || second.is_text() || !second.body().empty());
    EXPECT_FALSE(client.receive(Timeout(1)));
}

TEST_P(ScriptedGateway, OnlyATracedFrameIsFlagged) {
    play([&] {
        const auto peer = admit();
        for (const bool is_traced : {true, false}) {
            const Request request = peer->expect(RecordKind::publish);
            EXPECT_EQ(wire::Frame::parse(bytes_of(request.body))->is_traced(), is_traced);
        }
    });
    Client client(options);
    client.publish("news", "x", {.trace = true});
    client.publish("news", "x");
    finish();
}

TEST_P(ScriptedGateway, ATrailIsSplitIntoNodes) {
    play([&] { echo(*admit()); });
    Client client(options);
    client.subscribe("news");
    client.publish("news", "", {.properties = {{"trunkline_trail", "w_gw,n_gw,east_gw"}}});
    client.publish("news", "", {.properties = {{"trunkline_trail", 7}}});
    client.publish("news", "");
    client.flush(patience);
    const auto next_trail = [&] { return std::get<Message>(client.receive().value()).trail(); };
    EXPECT_THAT(next_trail(), testing::ElementsAre("w_gw", "n_gw", "east_gw"));
    EXPECT_THAT(next_trail(), testing::IsEmpty());
    EXPECT_THAT(next_trail(), testing::IsEmpty());
}

TEST_P(ScriptedGateway, AWrongFrameSendsNothing) {
    play([&] { admit()->await_close(); });
    Client client(options);
    const std::string large(20 * kib, 'x');
    for (const char* topic : {"", "a*", "global.event.4"}) {
        EXPECT_THROW(client.publish(topic, "x"), std::invalid_argument);
        EXPECT_THROW(client.subscribe(topic), std::invalid_argument);
    }
    for (const PublishOptions& wrong : std::vector<PublishOptions>{
             {.key = "\xff"},
             {.properties = {{"", 1}}},
             {.properties = {{"twice", 1}, {"twice", 2}}},
             {.properties = {{"a", large}, {"b", large}}},
             {.priority = 10},
             {.time_to_live = Timeout(-1)},
         }) {
        EXPECT_THROW(client.publish("news", "x", wrong), std::invalid_argument);
    }
    EXPECT_THROW(client.publish("global.event.1", "x", {.key = "k"}), std::invalid_argument);
    EXPECT_THROW(client.publish("news", std::string(body_bytes_max + 1, 'x')),
                 std::invalid_argument);
}

TEST_P(ScriptedGateway, ASubscriberToItsOwnFramesDoesNotDeadlock) {
    play([&] { echo(*admit()); });
    Client client(options);
    client.subscribe("news");
    std::vector<std::size_t> sizes = {0, 1, mib - 32, mib, 32 * kib, body_bytes_max, 5};
    for (std::size_t size = 0; size < 100000; size += 331) {
        sizes.push_back(size);
    }
    for (const std::size_t size : sizes) {
        client.publish("news", pattern(size), {.more = size % 3 != 0});
    }
    client.flush(patience);
    for (const std::size_t size : sizes) {
        ASSERT_TRUE(next_text(client) == pattern(size)) << size;
    }
}

TEST_P(ScriptedGateway, AMessageStaysPutWhileItIsPublishedAgain) {
    play([&] { echo(*admit()); });
    Client client(options);
    client.subscribe("news");
    client.publish("news", pattern(300 * kib));
    const auto message = std::get<Message>(client.receive(patience).value());
    for (int i = 0; i < 40; ++i) {
        client.publish(message.topic(), message.body());
    }
    client.flush(patience);
    for (int i = 0; i < 40; ++i) {
        ASSERT_TRUE(next_text(client) == pattern(300 * kib));
    }
}

TEST_P(ScriptedGateway, AFullQueueFailsAFlushAndLosesNothing) {
    options.receive_queue_bytes = 1000;
    std::promise<void> has_failed;
    play([&] {
        const auto peer = admit();
        const std::uint32_t id = peer->confirm(RecordKind::subscribe);
        const std::uint32_t flush = peer->expect(RecordKind::flush).header.id;
        peer->send(RecordKind::deliver, id, frame_of(pattern(2000)));
        has_failed.get_future().wait();
        peer->send(RecordKind::done, flush);
    });
    Client client(options);
    client.subscribe("news");
    expect_error(ErrorCode::queue_full, "flush", [&] { client.flush(patience); });
    has_failed.set_value();
    EXPECT_EQ(next_text(client), pattern(2000));
    client.flush(patience);
}

TEST_P(ScriptedGateway, DeliveriesAndGapsInterleaveWithAnswers) {
    play([&] {
        const auto peer = admit();
        const std::uint32_t first = peer->confirm(RecordKind::subscribe);
        const Request second = peer->expect(RecordKind::subscribe);
        EXPECT_EQ(second.body, "\4news");
        EXPECT_EQ(second.header.flags, 1);
        const std::uint32_t id = second.header.id;
        peer->send(RecordKind::deliver, id, frame_of("a") + frame_of("b"));
        peer->send(RecordKind{200}, id, "from a later version");
        peer->send(RecordKind::deliver, first, frame_of("c") + frame_of("unwanted"));
        peer->send(RecordKind::gap, id, gap_notice(12, wire::GapCause::too_slow));
        peer->send(RecordKind::gap, first, gap_notice(1, wire::GapCause::shed));
        peer->send(RecordKind::gap, id, gap_notice(0, wire::GapCause::origin_lost));
        peer->send(RecordKind::done, id, "w_gw,n_gw");
        EXPECT_EQ(peer->confirm(RecordKind::unsubscribe), first);
        peer->send(RecordKind::error, peer->expect(RecordKind::subscribe).header.id, "too many");
    });
    Client client(options);
    const SubscriptionId first = client.subscribe("other").id;
    const Subscription second = client.subscribe("news", {WhenBehind::drop});
    EXPECT_THAT(second.unconfirmed, testing::ElementsAre("w_gw", "n_gw"));
    for (const char* text : {"a", "b", "c"}) {
        EXPECT_EQ(next_text(client), text);
    }
    client.unsubscribe(first);
    const Gap gap = next_gap(client);
    EXPECT_EQ(std::tie(gap.subscription, gap.cause, gap.frames, gap.origin),
              std::tuple(second.id, GapCause::too_slow, 12U, "w_gw"));
    EXPECT_FALSE(next_gap(client).frames);
    expect_error(ErrorCode::refused, "third: too many", [&] { client.subscribe("third"); });
}

TEST_P(ScriptedGateway, AFlushThatTimedOutIsNotForgotten) {
    play([&] {
        const auto peer = admit();
        for (const RecordKind answer : {RecordKind::done, RecordKind::error}) {
            peer->expect(RecordKind::publish);
            const std::uint32_t late = peer->expect(RecordKind::flush).header.id;
            peer->expect(RecordKind::publish);
            peer->send(answer, late, "w_gw is unreachable");
            peer->confirm(RecordKind::flush);
        }
    });
    Client client(options);
    for (const bool fails : {false, true}) {
        client.publish("news", "1");
        expect_error(ErrorCode::timed_out, "flush", [&] { client.flush(Timeout(1)); });
        client.publish("news", "2");
        if (fails) {
            expect_error(ErrorCode::refused, "w_gw is unreachable", [&] { client.flush(); });
        }
        client.flush(patience);
    }
}

TEST_P(ScriptedGateway, AnInterruptedPublishKeepsItsFrameWhole) {
    std::promise<Client*> connected;
    std::promise<void> has_returned;
    play([&] {
        const auto peer = admit();
        peer->read_bytes(sizeof(wire::RecordHeader));
        connected.get_future().get()->interrupt();
        has_returned.get_future().wait();
        const std::string frame = frame_of(pattern(body_bytes_max));
        EXPECT_TRUE(without_spread(peer->read_bytes(frame.size())) == frame);
        peer->confirm(RecordKind::flush);
    });
    Client client(options);
    connected.set_value(&client);
    client.publish("news", pattern(body_bytes_max));
    expect_error(ErrorCode::interrupted, "", [&] { client.publish("news", "never sent"); });
    has_returned.set_value();
    client.flush(patience);
}

TEST_P(ScriptedGateway, ASignalEndsAWait) {
    std::unique_ptr<Peer> peer;
    play([&] { peer = admit(); });
    Client client(options);
    finish();

    std::signal(SIGALRM, [](int) {});
    itimerval timer{{0, 5000}, {0, 5000}};
    ::setitimer(ITIMER_REAL, &timer, nullptr);
    EXPECT_FALSE(client.receive());
    expect_error(ErrorCode::interrupted, "", [&] { client.flush(); });
    expect_error(ErrorCode::interrupted, "", [&] { client.subscribe("news"); });
    timer = {};
    ::setitimer(ITIMER_REAL, &timer, nullptr);

    peer->expect(RecordKind::flush);
    const std::uint32_t id = peer->expect(RecordKind::subscribe).header.id;
    EXPECT_EQ(peer->expect(RecordKind::unsubscribe).header.id, id);
}

} // namespace
} // namespace trunkline::client
