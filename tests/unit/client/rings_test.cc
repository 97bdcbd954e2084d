#include "tests/unit/client/real_gateway.hh"

#include <fstream>
#include <random>

namespace trunkline::client {
namespace {

std::string patterned(std::size_t number, std::size_t size) {
    std::string body(size, '\0');
    for (std::size_t i = 0; i < size; i += 61) {
        body[i] = static_cast<char>(number + i / 61);
    }
    return body;
}

bool lies_in_rings(const void* pointer) {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        const auto address = reinterpret_cast<std::uintptr_t>(pointer);
        if (std::stoull(line, nullptr, 16) <= address &&
            address < std::stoull(line.substr(line.find('-') + 1), nullptr, 16)) {
            return line.find("trunkline-rings") != std::string::npos;
        }
    }
    return false;
}

class SharedRings : public RealGateway {};

TEST_F(SharedRings, CarryFramesOfEverySizeBetweenThreads) {
    std::mt19937 random(7);
    std::vector<std::size_t> sizes{0, 3 * mib};
    for (std::size_t size = 32 * kib - 64; size < 32 * kib; ++size) {
        sizes.push_back(size); // Around the largest that lies in place.
    }
    while (sizes.size() < 4000) {
        sizes.push_back(random() % (std::size_t{1} << (random() % 18)));
    }
    Client subscriber(options());
    subscriber.subscribe("t");
    const std::jthread publisher([&] {
        Client client(options());
        for (std::size_t i = 0; i < sizes.size(); ++i) {
            const std::string body = patterned(i, sizes[i]);
            const auto write = [&](MutableBytes room) { store(room.data(), bytes_of(body)); };
            i % 2 == 0 ? client.publish("t", body, {.more = i % 3 == 0})
                       : client.publish_in_place("t", body.size(), write, {.more = i % 3 == 0});
        }
        client.flush(patience);
    });
    for (std::size_t i = 0; i < sizes.size(); ++i) {
        ASSERT_TRUE(next_text(subscriber) == patterned(i, sizes[i])) << i;
    }
}

TEST_F(SharedRings, AreWrittenAndReadInPlaceUnlessDeclined) {
    for (const bool shared_memory : {true, false}) {
        Options chosen = options();
        chosen.shared_memory = shared_memory;
        Client client(chosen);
        client.subscribe("t");
        client.publish_in_place("t", 5, [&](MutableBytes body) {
            EXPECT_EQ(lies_in_rings(body.data()), shared_memory);
            store(body.data(), bytes_of("hello"));
        });
        const auto message = std::get<Message>(*client.receive(patience));
        EXPECT_EQ(message.text(), "hello");
        EXPECT_EQ(lies_in_rings(message.body().data()), shared_memory);
    }
}

TEST_F(SharedRings, KeepAMessageWholeWhileManyRingsGoBy) {
    Client client(options());
    client.subscribe("t");
    // Each round leaves the message at another offset, and some of them wrap around.
    for (std::size_t round = 0; round < 20; ++round) {
        client.publish("t", patterned(round, 20'000));
        const auto kept = std::get<Message>(*client.receive(patience));
        for (int i = 0; i < 30; ++i) {
            client.publish("t", kept.body());
        }
        client.flush(patience);
        client.subscribe("behind.all.that");
        ASSERT_TRUE(kept.text() == patterned(round, 20'000));
        for (int i = 0; i < 30; ++i) {
            ASSERT_TRUE(next_text(client) == patterned(round, 20'000));
        }
    }
}

TEST_F(SharedRings, CarryLongFramesWhoseHeadsAreLongOrRenamed) {
    Client client(options());
    client.subscribe("t");
    for (std::size_t i = 0; i < 300; ++i) {
        const std::string value(i, 'v');
        client.publish(i % 2 == 0 ? "t" : "T.default.t", patterned(i, 2000),
                       {.properties = {{"p", value}}, .more = true});
    }
    for (std::size_t i = 0; i < 300; ++i) {
        const auto message = std::get<Message>(*client.receive(patience));
        ASSERT_EQ(std::get<std::string_view>(*message.property("p")), std::string(i, 'v'));
        ASSERT_TRUE(message.text() == patterned(i, 2000)) << i;
    }
}

TEST_F(SharedRings, DoNotHoldBackTheEndOfALargeFrame) {
    Client subscriber(options());
    subscriber.subscribe("t");
    Client publisher(options());
    publisher.publish("t", patterned(1, 100'000), {.more = true});
    EXPECT_TRUE(next_text(subscriber) == patterned(1, 100'000));
}

TEST_F(SharedRings, PublishNothingOfAWriterThatThrows) {
    Client client(options());
    client.subscribe("t");
    EXPECT_THROW(
        client.publish_in_place("t", 9, [](MutableBytes) { throw std::range_error("no"); }),
        std::range_error);
    client.publish("t", "next");
    EXPECT_EQ(next_text(client), "next");
}

TEST_F(SharedRings, DoNotHideThatTheGatewayDied) {
    Client client(options());
    client.subscribe("t");
    client.publish("t", "kept");
    const auto kept = std::get<Message>(*client.receive(patience));
    kill();
    start();
    client.publish("elsewhere", "this finds the end, and goes to the new gateway");
    EXPECT_EQ(kept.text(), "kept");
    expect_error(ErrorCode::connection_lost, "frames may be lost", [&] { client.flush(patience); });
    EXPECT_EQ(next_gap(client).cause, GapCause::reconnected);
    client.publish("t", "again");
    EXPECT_EQ(next_text(client), "again");
}

} // namespace
} // namespace trunkline::client
