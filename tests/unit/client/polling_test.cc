#include "tests/unit/client/real_gateway.hh"

#include <poll.h>

#include <future>

namespace trunkline::client {
namespace {

bool is_readable(int descriptor, Timeout within = patience) {
    pollfd watched{descriptor, POLLIN, 0};
    return ::poll(&watched, 1, static_cast<int>(within.count())) == 1;
}

/// Waits in poll(2) alone, so it fails if the descriptor misses a wake-up.
template <typename Try>
auto polled(Client& client, Try attempt) {
    const int descriptor = client.descriptor();
    while (true) {
        if (auto outcome = attempt()) {
            return outcome;
        }
        if (!is_readable(descriptor)) {
            throw std::runtime_error("the descriptor never became readable");
        }
        client.process();
    }
}

Event polled_event(Client& client) {
    return *polled(client, [&] { return client.receive({}); });
}

/// It fails if the descriptor would make a loop spin.
void expect_to_fall_quiet(Client& client, const std::function<bool()>& attempt) {
    int turns = 0;
    do {
        client.process();
        ASSERT_FALSE(attempt());
    } while (is_readable(client.descriptor(), {}) && ++turns < 100);
    EXPECT_LT(turns, 100);
}

std::string numbered(std::size_t number, std::size_t size) {
    std::string body = std::to_string(number);
    body.resize(size, static_cast<char>('a' + number % 26));
    return body;
}

/// The parameter says whether it uses rings.
class Polling : public RealGateway, public testing::WithParamInterface<bool> {
protected:
    Options chosen() const {
        Options all = options();
        all.shared_memory = GetParam();
        return all;
    }
};

INSTANTIATE_TEST_SUITE_P(OnRingsAndSockets, Polling, testing::Bool());

TEST_P(Polling, ALoopAtEachEndMissesNoWakeUp) {
    constexpr std::array<std::size_t, 5> sizes{8, 300, 20'000, 40'000, 300'000};
    constexpr std::size_t count = 400;
    Client subscriber(chosen());
    subscriber.subscribe("t");
    auto publishing = std::async(std::launch::async, [&] {
        Client client(chosen());
        for (std::size_t i = 0; i < count; ++i) {
            const std::string body = numbered(i, sizes[i % sizes.size()]);
            polled(client, [&] { return client.try_publish("t", body, {.more = i % 2 == 0}); });
        }
        client.flush(patience);
    });
    for (std::size_t i = 0; i < count; ++i) {
        ASSERT_TRUE(std::get<Message>(polled_event(subscriber)).text() ==
                    numbered(i, sizes[i % sizes.size()]));
    }
    publishing.get();
    expect_to_fall_quiet(subscriber, [&] { return subscriber.receive({}).has_value(); });
}

TEST_P(Polling, AFrameThatFindsNoRoomIsNotPublished) {
    Client client(chosen());
    client.subscribe("t");
    client.descriptor();
    pause();
    std::size_t taken = 0;
    while (client.try_publish("t", numbered(taken, 5000))) {
        ++taken;
    }
    const Time began = Clock::now();
    EXPECT_FALSE(client.try_publish("t", numbered(0, 5000), {}, Timeout(20)));
    EXPECT_GE(Clock::now() - began, Timeout(20));
    expect_to_fall_quiet(client, [&] { return client.try_publish("t", numbered(0, 5000)); });

    resume();
    polled(client, [&] { return client.try_publish("t", numbered(taken, 5000)); });
    for (std::size_t i = 0; i <= taken; ++i) {
        ASSERT_TRUE(std::get<Message>(polled_event(client)).text() == numbered(i, 5000)) << i;
    }
}

TEST_P(Polling, TheLoopSendsWhatRemainsOfAFrame) {
    Client client(chosen());
    client.subscribe("t");
    pause();
    ASSERT_TRUE(client.try_publish("t", numbered(1, 3 * mib)));
    EXPECT_FALSE(client.try_publish("t", "behind it"));
    resume();
    EXPECT_TRUE(std::get<Message>(polled_event(client)).text() == numbered(1, 3 * mib));
}

TEST_P(Polling, EventsThatAnotherCallReadKeepItReadable) {
    Client client(chosen());
    const int descriptor = client.descriptor();
    client.subscribe("t");
    expect_to_fall_quiet(client, [&] { return client.receive({}).has_value(); });
    client.publish("t", "read by the subscribe");
    client.flush(patience);
    client.subscribe("other");
    EXPECT_TRUE(is_readable(descriptor));
    // A program that has no use for them just now is left in peace.
    expect_to_fall_quiet(client, [] { return false; });
    EXPECT_EQ(std::get<Message>(polled_event(client)).text(), "read by the subscribe");
}

TEST_P(Polling, OneDescriptorCoversCallsAndOutlastsTheGateway) {
    Client agent(chosen());
    const int descriptor = agent.descriptor();
    agent.subscribe("t");
    const std::string node = agent.attach("agent");
    auto calling =
        std::async(std::launch::async, [&] { return Control(options()).call(node, "ask"); });
    agent.answer(std::get<Call>(polled_event(agent)), "told");
    EXPECT_EQ(calling.get(), "told");

    kill();
    polled(agent, [&] { return !agent.receive({}) && !agent.is_connected(); });
    start();
    EXPECT_EQ(std::get<Gap>(polled_event(agent)).cause, GapCause::reconnected);
    EXPECT_EQ(agent.descriptor(), descriptor);
}

TEST_P(Polling, WithManualReconnectOnlyOneCallConnects) {
    Options manual = chosen();
    manual.manual_reconnect = true;
    Client client(manual);
    client.subscribe("t");
    kill();
    start();
    expect_error(ErrorCode::must_reconnect, "made first", [&] { client.receive(patience); });
    expect_error(ErrorCode::must_reconnect, "made first", [&] { client.publish("t", "no"); });
    EXPECT_FALSE(client.is_connected());
    client.reconnect();
    EXPECT_EQ(next_gap(client).cause, GapCause::reconnected);
    client.publish("t", "yes");
    EXPECT_EQ(next_text(client), "yes");
}

TEST_P(Polling, TheProgramCanSayWhenAWaitEnds) {
    Options asking = chosen();
    int asks_left = -1;
    asking.should_interrupt = [&] { return asks_left-- == 0; };
    Client client(asking);
    pause();
    asks_left = 1;
    expect_error(ErrorCode::interrupted, "interrupted", [&] { client.subscribe("t"); });
    resume();
    client.subscribe("t");
}

class PollingAScript : public ScriptedGateway {};

INSTANTIATE_TEST_SUITE_P(Over, PollingAScript, testing::Values(Transport::local, Transport::tls));

TEST_P(PollingAScript, RoomAndInputWakeTheLoop) {
    std::promise<std::size_t> filled;
    play([&] {
        const auto peer = admit();
        const std::uint32_t id = peer->confirm(RecordKind::subscribe);
        const std::size_t count = filled.get_future().get();
        for (std::size_t i = 0; i <= count; ++i) {
            EXPECT_TRUE(peer->expect(RecordKind::publish).body.ends_with(numbered(i, 50'000)));
        }
        for (std::size_t i = 0; i < 50; ++i) {
            peer->send(RecordKind::deliver, id, frame_of(numbered(i, 70'000)));
        }
        peer->await_close();
    });
    Client client(options);
    client.subscribe("t");
    std::size_t taken = 0;
    while (client.try_publish("t", numbered(taken, 50'000))) {
        ++taken;
    }
    filled.set_value(taken);
    polled(client, [&] { return client.try_publish("t", numbered(taken, 50'000)); });
    for (std::size_t i = 0; i < 50; ++i) {
        ASSERT_TRUE(std::get<Message>(polled_event(client)).text() == numbered(i, 70'000));
    }
    expect_to_fall_quiet(client, [&] { return client.receive({}).has_value(); });
}

} // namespace
} // namespace trunkline::client
