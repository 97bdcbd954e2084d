#include "tests/unit/client/scripted_gateway.hh"

namespace trunkline::client {
namespace {

TEST_P(ScriptedGateway, ARefusalGivesItsReason) {
    play([&] {
        const auto peer = accept();
        peer->expect(RecordKind::hello);
        peer->send(RecordKind::error, 0, "too many clients");
    });
    expect_error(ErrorCode::refused, "too many clients", [&] { return Client(options); });

    play([&] {
        const auto peer = accept();
        peer->expect(RecordKind::hello);
        peer->send_bytes(bytes_of("HTTP/1.1 400 Bad Request\r\n\r\n"));
    });
    expect_error(ErrorCode::refused, "client protocol", [&] { return Client(options); });

    if (GetParam() == Transport::tls) {
        const tls::Files old = authority.client("old", 40);
        options.tls_cert = old.cert;
        expect_error(ErrorCode::bad_credentials, "does not match", [&] { return Client(options); });
        options.tls_key = old.key;
        play([&] { EXPECT_THROW(accept(), std::runtime_error); });
        expect_error(ErrorCode::refused, "it has expired", [&] { return Client(options); });
    }
}

TEST_P(ScriptedGateway, ASilentOrAbsentGatewayIsUnreachable) {
    options.connect_timeout = Timeout(20);
    expect_error(ErrorCode::unreachable, "time", [&] { return Client(options); });
    stop_listening();
    expect_error(ErrorCode::unreachable, "Connection refused", [&] { return Client(options); });
}

TEST(Options, NeedAHostAndAPort) {
    for (const char* address : {"localhost", ":1", "localhost:0", "localhost:65536", "::1:80"}) {
        EXPECT_THROW(Client({.address = address}), std::invalid_argument) << address;
    }
}

TEST(Options, AFallbackIsAPathOrAnAddressWithTlsFiles) {
    EXPECT_THROW(Client({.fallbacks = {"localhost:1"}}), std::invalid_argument);
    EXPECT_THROW(Client({.tls_ca = "ca.pem", .fallbacks = {"./b.sock"}}), std::invalid_argument);
}

TEST_P(ScriptedGateway, AFarewellSettlesTheFramesOnlyIfItCountsThemAll) {
    play([&] {
        for (const auto& [taken, failure] : {std::pair{2, ""}, {1, ""}, {2, "far_gw is away"}}) {
            const auto peer = admit();
            peer->expect(RecordKind::publish);
            peer->expect(RecordKind::publish);
            peer->expect(RecordKind::flush);
            peer->send(RecordKind::leave, 0);
            peer->expect(RecordKind::leave);
            peer->send(RecordKind::farewell, taken, failure);
            peer->send(RecordKind::error, 0, "stopping");
        }
    });
    Client client(options);
    const auto publish_two = [&] {
        client.publish("t", "one");
        client.publish("t", "two");
        client.flush();
    };
    publish_two();
    expect_error(ErrorCode::connection_lost, "may be lost", publish_two);
    expect_error(ErrorCode::refused, "far_gw is away", publish_two);
}

TEST_P(ScriptedGateway, SubscriptionsComeBackWithAGap) {
    play([&] {
        auto peer = admit();
        const std::uint32_t kept = peer->confirm(RecordKind::subscribe);
        const std::uint32_t refused = peer->confirm(RecordKind::subscribe);
        peer->send(RecordKind::deliver, kept, frame_of("before"));
        peer->send(RecordKind::error, 0, "too slow");
        peer.reset();
        accept(); // This attempt fails.
        peer = admit();
        const Request again = peer->expect(RecordKind::subscribe);
        EXPECT_EQ(again.body, "\4news");
        EXPECT_EQ(again.header.flags, 1);
        peer->expect(RecordKind::subscribe);
        peer->send(RecordKind::deliver, kept, frame_of("after"));
        peer->send(RecordKind::done, kept);
        peer->send(RecordKind::error, refused, "no such shard");
        peer->await_close();
    });
    Client client(options);
    const SubscriptionId id = client.subscribe("news", {WhenBehind::drop}).id;
    client.subscribe("global.event.3");
    EXPECT_EQ(next_text(client), "before");
    const Gap gap = next_gap(client);
    EXPECT_EQ(std::tie(gap.subscription, gap.cause, gap.reason),
              std::tuple(id, GapCause::reconnected, "too slow"));
    EXPECT_EQ(next_text(client), "after");
    expect_error(ErrorCode::refused, "event.3: no such shard", [&] { client.receive(patience); });
    EXPECT_FALSE(client.receive(Timeout(1)));
}

TEST_P(ScriptedGateway, AdvertsAreAskedForOnEveryConnection) {
    play([&] {
        for (int connection = 0; connection < 2; ++connection) {
            const auto peer = admit();
            const Request request = peer->expect(RecordKind::subscribe);
            EXPECT_EQ(request.body, "\14global.event");
            EXPECT_EQ(request.header.flags, 1 | wire::with_adverts);
            peer->send(RecordKind::done, request.header.id);
        }
    });
    Client client(options);
    for (const char* topic : {"news", "global.event.1"}) {
        EXPECT_THROW(client.subscribe(topic, {.adverts = true}), std::invalid_argument);
    }
    client.subscribe("global.event", {.when_behind = WhenBehind::drop, .adverts = true});
    EXPECT_EQ(next_gap(client).cause, GapCause::reconnected);
}

TEST_P(ScriptedGateway, AMalformedDeliveryCostsTheConnection) {
    play([&] {
        const auto peer = admit();
        peer->send(RecordKind::deliver, peer->confirm(RecordKind::subscribe),
                   frame_of("cut short").substr(0, 23));
        admit()->confirm(RecordKind::subscribe);
    });
    Client client(options);
    client.subscribe("news");
    EXPECT_THAT(next_gap(client).reason, testing::HasSubstr("malformed"));
}

TEST_P(ScriptedGateway, AFlushReportsFramesOfALostConnectionOnce) {
    play([&] {
        admit()->expect(RecordKind::publish);
        const auto peer = admit();
        EXPECT_EQ(without_spread(peer->expect(RecordKind::publish).body), frame_of("second"));
        peer->confirm(RecordKind::flush);
    });
    Client client(options);
    client.publish("news", "first");
    while (client.is_connected()) {
        client.receive(Timeout::zero());
    }
    client.publish("news", "second");
    expect_error(ErrorCode::connection_lost, "may be lost", [&] { client.flush(patience); });
    client.flush(patience);
}

TEST_P(ScriptedGateway, AFrameThatWasCutOffIsSentAgainWhole) {
    const std::string body(body_bytes_max, 'x');
    play([&] {
        admit()->read_bytes(1000);
        const auto peer = admit();
        EXPECT_TRUE(without_spread(peer->expect(RecordKind::publish).body) == frame_of(body));
        peer->confirm(RecordKind::flush);
    });
    Client client(options);
    client.publish("news", body);
    client.flush(patience);
    finish();
}

TEST_P(ScriptedGateway, AFrameThatKeepsEndingTheConnectionFails) {
    play([&] {
        admit()->read_bytes(1000);
        admit()->read_bytes(1000);
    });
    Client client(options);
    expect_error(ErrorCode::connection_lost, "cannot publish",
                 [&] { client.publish("news", std::string(body_bytes_max, 'x')); });
}

TEST_P(ScriptedGateway, ReconnectingGivesUpInTheEnd) {
    options.reconnect_timeout = Timeout(50);
    play([&] {
        const auto peer = admit();
        stop_listening();
        peer->send(RecordKind::error, 0, "stopping");
    });
    Client client(options);
    expect_error(ErrorCode::unreachable, "(stopping) and cannot connect",
                 [&] { client.receive(); });
    EXPECT_FALSE(client.is_connected());
}

} // namespace
} // namespace trunkline::client
