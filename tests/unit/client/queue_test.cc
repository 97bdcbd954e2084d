#include "tests/unit/client/real_gateway.hh"

namespace trunkline::client {
namespace {

class QueueClient : public RealGateway {
protected:
    static constexpr std::chrono::seconds patience{60};

    void send(std::string_view queue, std::initializer_list<std::string_view> bodies) {
        Client sender(options());
        for (const std::string_view body : bodies) {
            sender.publish(queue, body, {.kind = Kind::queue});
        }
        sender.flush();
    }

    static Message next_of(Client& consumer) {
        return std::get<Message>(consumer.receive(patience).value());
    }

    /// Each body with its delivery count.
    std::string held_in(std::string_view queue) {
        Client browser(options());
        const SubscriptionId id = browser.browse(queue).id;
        std::string held;
        while (const std::optional<Event> event = browser.receive(patience)) {
            const auto& message = std::get<Message>(*event);
            held.append(message.text()).append(std::to_string(message.delivery_count()) + " ");
        }
        EXPECT_FALSE(browser.is_browsing(id));
        return held;
    }
};

TEST_F(QueueClient, SettlesReleasesAndRejects) {
    send("q", {"a", "b", "c"});
    Client consumer(options());
    consumer.subscribe_queue("q", {.prefetch = 1});
    consumer.settle(next_of(consumer));
    consumer.release(next_of(consumer));
    const Message again = next_of(consumer);
    EXPECT_EQ(std::tuple(again.text(), again.delivery_count(), again.kind()),
              std::tuple("b", 2U, Kind::queue));
    consumer.reject(again);
    EXPECT_EQ(next_of(consumer).text(), "c");

    consumer.subscribe_queue("ActiveMQ.DLQ");
    const Message dead = next_of(consumer);
    EXPECT_EQ(dead.text(), "b");
    EXPECT_EQ(dead.property("original-destination"), PropertyValue("/queue/q"));
}

TEST_F(QueueClient, GivesBackOnlyWhatItSawAsRedelivered) {
    send("q", {"a", "b"});
    Client consumer(options());
    const SubscriptionId id = consumer.subscribe_queue("q").id;
    next_of(consumer);
    consumer.unsubscribe(id);
    consumer.subscribe_queue("q");
    EXPECT_TRUE(next_of(consumer).is_redelivered());
    EXPECT_FALSE(next_of(consumer).is_redelivered());
}

TEST_F(QueueClient, CommitsItsSendsWithItsSettlements) {
    send("in", {"a"});
    Client worker(options());
    worker.subscribe_queue("in");
    for (const bool commits : {false, true}) {
        const Message job = next_of(worker);
        EXPECT_EQ(job.is_redelivered(), commits);
        worker.begin();
        worker.publish("out", commits ? "kept" : "undone", {.kind = Kind::queue});
        worker.settle(job);
        commits ? worker.commit() : worker.rollback();
    }
    kill();
    start();
    EXPECT_EQ(held_in("in"), "");
    EXPECT_EQ(held_in("out").substr(0, 4), "kept");
}

TEST_F(QueueClient, LearnsThatALostConnectionRolledItsTransactionBack) {
    Client worker(options());
    worker.begin();
    worker.publish("out", "before", {.kind = Kind::queue});
    kill();
    start();
    worker.subscribe("t"); // It is connected again when this returns.
    worker.publish("out", "after", {.kind = Kind::queue});
    try {
        worker.commit(patience);
        ADD_FAILURE();
    } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::rolled_back);
    }
    EXPECT_EQ(held_in("out"), "");
}

TEST_F(QueueClient, GetsAReplyInATemporaryDestination) {
    Client server(options());
    server.subscribe_queue("service");
    for (const Kind kind : {Kind::temporary_queue, Kind::temporary_topic}) {
        Client requester(options());
        const Destination replies = requester.subscribe_temporary(kind).destination;
        requester.publish("service", "ping", {.kind = Kind::queue, .reply_to = &replies});
        requester.flush();
        const Message request = next_of(server);
        ASSERT_EQ(request.reply_to(), replies);
        server.settle(request);
        server.publish(replies.name, "pong", {.kind = kind});
        server.flush();
        EXPECT_EQ(next_of(requester).text(), "pong");
    }
}

} // namespace
} // namespace trunkline::client
