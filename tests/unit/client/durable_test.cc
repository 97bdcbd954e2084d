#include "tests/unit/client/real_gateway.hh"

namespace trunkline::client {
namespace {

class DurableReader : public RealGateway {
protected:
    void publish(int count) {
        Client publisher(options());
        for (int number = 0; number < count; ++number) {
            publisher.publish("t", std::to_string(number));
        }
        publisher.flush_stored();
    }

    static Message next_of(Client& reader) {
        return std::get<Message>(reader.receive(std::chrono::seconds(60)).value());
    }

    /// Each body, with a star if it is redelivered.
    static std::string read(Client& reader, int count) {
        std::string seen;
        for (; count > 0; --count) {
            const Message message = next_of(reader);
            seen.append(message.text()).append(message.is_redelivered() ? "* " : " ");
        }
        return seen;
    }
};

TEST_F(DurableReader, GetsAgainOnlyWhatItSawAndDidNotSettle) {
    Client reader(options());
    const SubscriptionId id = reader.subscribe_durable("d", "t").id;
    publish(7);
    std::vector<Message> seen;
    while (seen.size() < 5) {
        seen.push_back(next_of(reader));
    }
    reader.settle(seen[3]);
    reader.settle_through(seen[1]);
    reader.unsubscribe(id);
    reader.subscribe_durable("d", "t");
    EXPECT_EQ(read(reader, 4), "2* 4* 5 6 ");
}

TEST_F(DurableReader, HasNoGapAfterACrashAndCannotSettleWhatCameBefore) {
    Client reader(options());
    reader.subscribe_durable("d", "t");
    publish(2);
    const Message before = next_of(reader);
    kill();
    start();
    while (!next_of(reader).is_redelivered()) {
    }
    reader.settle(before);
    reader.flush();

    Client next(options());
    next.subscribe_durable("d", "t");
    EXPECT_EQ(read(next, 2), "0* 1* ");
}

TEST_F(DurableReader, StartsAfreshAfterItIsRemoved) {
    Client reader(options());
    EXPECT_THROW(reader.subscribe_durable("", "t"), std::invalid_argument);
    reader.unsubscribe(reader.subscribe_durable("d", "t").id);
    publish(3);
    reader.remove_durable("d");
    reader.subscribe_durable("d", "t");
    reader.publish("t", "new");
    EXPECT_EQ(read(reader, 1), "new ");
}

TEST_P(ScriptedGateway, AFlushTellsHeldFromLost) {
    play([&] {
        const auto peer = admit();
        for (const wire::Fault fault :
             {wire::Fault::held, wire::Fault::lost, wire::Fault::store_failed}) {
            peer->refuse(RecordKind::flush, "why", fault);
        }
    });
    Client client(options);
    for (const ErrorCode code : {ErrorCode::held, ErrorCode::lost, ErrorCode::store_failed}) {
        expect_error(code, "why", [&] { client.flush(); });
    }
}

} // namespace
} // namespace trunkline::client
