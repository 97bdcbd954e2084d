#include "tests/unit/client/real_gateway.hh"

#include <trunkline/client.h>

#include <fstream>
#include <future>

namespace trunkline::client {
namespace {

template <typename Value, auto free>
using CPointer = std::unique_ptr<Value, std::integral_constant<decltype(free), free>>;
using CClient = CPointer<trunkline_client, trunkline_close>;
using CEvent = CPointer<trunkline_event, trunkline_event_free>;
using CResult = CPointer<trunkline_result, trunkline_result_free>;

void ok(trunkline_status status) {
    if (status != TRUNKLINE_OK) {
        throw std::runtime_error(std::to_string(status) + ": " + trunkline_last_error());
    }
}

void expect_status(trunkline_status got, trunkline_status wanted, const char* words) {
    EXPECT_EQ(got, wanted);
    EXPECT_THAT(trunkline_last_error(), testing::HasSubstr(words));
}

CEvent next_c_event(const CClient& client) {
    trunkline_event* event = nullptr;
    ok(trunkline_receive(client.get(), patience.count(), &event));
    return CEvent(event);
}

std::string_view body_in(const CEvent& event) {
    return {static_cast<const char*>(event->message->body), event->message->size};
}

class CInterface : public RealGateway {
protected:
    CClient connect(bool no_shared_memory = false) const {
        const trunkline_options chosen{.socket_path = socket.c_str(),
                                       .no_shared_memory = no_shared_memory};
        trunkline_client* client = nullptr;
        ok(trunkline_connect(&chosen, &client));
        return CClient(client);
    }

    std::string socket = options().socket_path;
};

TEST_F(CInterface, CarriesEveryFieldOfAFrame) {
    const CClient client = connect();
    ok(trunkline_subscribe(client.get(), "t.*", nullptr, nullptr));
    const std::array<trunkline_property, 3> sent{
        {{.name = "small", .type = TRUNKLINE_INT8, .integer = -3},
         {.name = "real", .type = TRUNKLINE_FLOAT, .real = 1.5},
         {.name = "word", .type = TRUNKLINE_STRING, .string = "a\0b", .string_size = 3}}};
    const trunkline_publish_options chosen{.properties = sent.data(),
                                           .property_count = sent.size(),
                                           .has_priority = true,
                                           .reply_to = {TRUNKLINE_QUEUE, "back"},
                                           .text = true};
    ok(trunkline_publish(client.get(), "t.1", "hello", 5, &chosen));
    ok(trunkline_publish(client.get(), "t.2", nullptr, 0, nullptr));
    ok(trunkline_flush(client.get(), TRUNKLINE_FOREVER));

    const CEvent event = next_c_event(client);
    EXPECT_EQ(next_c_event(client)->message->priority, 4);
    EXPECT_STREQ(event->message->destination.name, "t.1");
    EXPECT_EQ(body_in(event), "hello");
    EXPECT_TRUE(event->message->is_text && event->message->priority == 0);
    trunkline_destination reply_to{};
    ok(trunkline_reply_to(event.get(), &reply_to));
    EXPECT_TRUE(reply_to.kind == TRUNKLINE_QUEUE && reply_to.name == std::string("back"));
    const trunkline_property* got = nullptr;
    std::size_t count = 0;
    ok(trunkline_properties(event.get(), &got, &count));
    ASSERT_EQ(count, 4U); // The first is the one for replies.
    EXPECT_TRUE(got[1].type == TRUNKLINE_INT8 && got[1].integer == -3);
    EXPECT_TRUE(got[2].type == TRUNKLINE_FLOAT && got[2].real == 1.5);
    EXPECT_EQ(std::string(got[3].string, got[3].string_size), std::string("a\0b", 3));
}

TEST_F(CInterface, EventsOutliveLaterOnesAndTheirClient) {
    kill();
    start({"-Dworkers=1", "-Dclient_ring_bytes=256KiB"});
    for (const bool no_shared_memory : {false, true}) {
        const auto body = [](std::size_t i) {
            return std::string(i * 7919 % 150'000, static_cast<char>('a' + i % 26));
        };
        CClient client = connect(no_shared_memory);
        ok(trunkline_subscribe(client.get(), "t", nullptr, nullptr));
        std::map<std::size_t, CEvent> kept;
        for (std::size_t i = 0; i < 200; ++i) {
            ok(trunkline_publish(client.get(), "t", body(i).data(), body(i).size(), nullptr));
            kept[i] = next_c_event(client);
            if (i % 7 != 0) {
                kept.erase(i - 1);
            }
        }
        client.reset();
        for (const auto& [i, event] : kept) {
            ASSERT_TRUE(body_in(event) == body(i)) << i;
        }
    }
}

TEST_F(CInterface, SettlesAQueueInATransaction) {
    const CClient client = connect();
    const trunkline_publish_options queued{.kind = TRUNKLINE_QUEUE};
    const trunkline_subscribe_options consumer{.kind = TRUNKLINE_QUEUE};
    ok(trunkline_subscribe(client.get(), "jobs", &consumer, nullptr));
    ok(trunkline_publish(client.get(), "jobs", "one", 3, &queued));
    ok(trunkline_settle(client.get(), next_c_event(client).get(), TRUNKLINE_RELEASED));
    const CEvent again = next_c_event(client);
    EXPECT_EQ(again->message->delivery_count, 2U);
    expect_status(trunkline_settle(connect().get(), again.get(), TRUNKLINE_DONE),
                  TRUNKLINE_INVALID_ARGUMENT, "another client");

    ok(trunkline_begin(client.get(), 0));
    ok(trunkline_settle(client.get(), again.get(), TRUNKLINE_DONE));
    ok(trunkline_publish(client.get(), "jobs", "two", 3, &queued));
    ok(trunkline_commit(client.get(), TRUNKLINE_FOREVER));
    EXPECT_EQ(body_in(next_c_event(client)), "two");
}

TEST_F(CInterface, OneThreadMakesCallsAndAnswersThem) {
    const CClient client = connect();
    trunkline_result* result = nullptr;
    ok(trunkline_attach(client.get(), "agent", TRUNKLINE_FOREVER, &result));
    const CResult node(result);
    std::array<trunkline_request, 2> requests{};
    for (trunkline_request& request : requests) {
        ok(trunkline_start_call(client.get(), node->data, "ask", "?", 1, nullptr, &request));
        EXPECT_EQ(trunkline_finish(client.get(), request, 0, nullptr), TRUNKLINE_AGAIN);
    }
    const CEvent first = next_c_event(client);
    ok(trunkline_fail(client.get(), next_c_event(client).get(), "not twice"));
    ok(trunkline_answer(client.get(), first.get(), "!", 1));
    expect_status(trunkline_finish(client.get(), requests[1], TRUNKLINE_FOREVER, nullptr),
                  TRUNKLINE_CALL_FAILED, "not twice");
    ok(trunkline_finish(client.get(), requests[0], TRUNKLINE_FOREVER, &result));
    EXPECT_STREQ(CResult(result)->data, "!");
    expect_status(trunkline_finish(client.get(), requests[0], 0, nullptr),
                  TRUNKLINE_INVALID_ARGUMENT, "has ended");
    expect_status(trunkline_call(client.get(), "no_one", "ask", nullptr, 0, nullptr, &result),
                  TRUNKLINE_NO_SUCH_NODE, "no_one");
    EXPECT_EQ(result, nullptr);
}

TEST_F(CInterface, EveryOpenFlushHearsOfALoss) {
    const CClient client = connect();
    pause();
    ok(trunkline_publish(client.get(), "t", "x", 1, nullptr));
    std::array<trunkline_request, 2> flushes{};
    for (trunkline_request& flush : flushes) {
        ok(trunkline_start_flush(client.get(), TRUNKLINE_FOREVER, &flush));
    }
    kill();
    for (const trunkline_request flush : flushes) {
        expect_status(trunkline_finish(client.get(), flush, TRUNKLINE_FOREVER, nullptr),
                      TRUNKLINE_CONNECTION_LOST, "frames may be lost");
    }
    ok(trunkline_flush(client.get(), TRUNKLINE_FOREVER));
}

TEST_F(CInterface, RefusesWrongArguments) {
    const CClient client = connect();
    const auto refused = [](trunkline_status status, const char* words) {
        expect_status(status, TRUNKLINE_INVALID_ARGUMENT, words);
    };
    refused(trunkline_publish(nullptr, "t", "", 0, nullptr), "client cannot be NULL");
    refused(trunkline_publish(client.get(), nullptr, "", 0, nullptr), "topic cannot be NULL");
    refused(trunkline_publish(client.get(), "t", nullptr, 1, nullptr), "data cannot be NULL");
    const trunkline_property wide{.name = "wide", .type = TRUNKLINE_INT8, .integer = 128};
    const trunkline_publish_options with_wide{.properties = &wide, .property_count = 1};
    refused(trunkline_publish(client.get(), "t", "", 0, &with_wide), "wide does not fit");
    const trunkline_subscribe_options mixed{.kind = TRUNKLINE_QUEUE, .durable_name = "d"};
    refused(trunkline_subscribe(client.get(), "q", &mixed, nullptr), "only a topic");

    trunkline_event* event = nullptr;
    EXPECT_EQ(trunkline_receive(client.get(), 0, &event), TRUNKLINE_AGAIN);
    trunkline_interrupt(client.get());
    EXPECT_EQ(trunkline_receive(client.get(), TRUNKLINE_FOREVER, &event), TRUNKLINE_INTERRUPTED);
}

TEST_F(CInterface, TransfersAFile) {
    std::ofstream(path("source")) << "content";
    const trunkline_options gateway{.socket_path = socket.c_str()};
    std::string received;
    const trunkline_file_receiver_options once{
        .count = 1,
        .on_result =
            [](void* context, const trunkline_file_result* result) {
                *static_cast<std::string*>(context) = result->name;
            },
        .context = &received};
    trunkline_file_receiver* receiver = nullptr;
    EXPECT_EQ(trunkline_file_receiver_open(&gateway, path("source").c_str(), &once, &receiver),
              TRUNKLINE_SYSTEM_ERROR);
    ok(trunkline_file_receiver_open(&gateway, path("inbox").c_str(), &once, &receiver));
    trunkline_result* node = nullptr;
    ok(trunkline_file_receiver_attach(receiver, nullptr, &node));
    auto receiving = std::async(std::launch::async, trunkline_file_receiver_run, receiver);

    trunkline_file_sender* sender = nullptr;
    trunkline_file_result result{};
    EXPECT_EQ(trunkline_file_sender_open(&gateway, CResult(node)->data, nullptr, &sender),
              TRUNKLINE_OK);
    EXPECT_EQ(trunkline_file_send(sender, path("source").c_str(), "copy", &result), TRUNKLINE_OK);
    EXPECT_STREQ(result.state, "stored");
    trunkline_file_receiver_stop(receiver);
    EXPECT_EQ(receiving.get(), TRUNKLINE_OK);
    EXPECT_EQ(received, "copy");
    trunkline_file_sender_close(sender);
    trunkline_file_receiver_close(receiver);
}

} // namespace
} // namespace trunkline::client
