#include "tests/unit/client/scripted_gateway.hh"

#include "wire/call.hh"

#include <future>

namespace trunkline::client {
namespace {

TEST_P(ScriptedGateway, RequestsShareOneControlConnection) {
    const std::string large(2 * mib, 's');
    play([&] {
        const auto peer = admit_control();
        peer->answer(RecordKind::status, large);
        peer->answer(RecordKind::routes, "the routes");
        const Request ping = peer->expect(RecordKind::ping);
        EXPECT_EQ(ping.body, "w_gw");
        peer->send(RecordKind{200}, ping.header.id, "from a later version");
        peer->send(RecordKind::done, ping.header.id, "the echo");
        peer->await_close();
    });
    {
        Control control(options);
        EXPECT_TRUE(control.status(patience) == large);
        EXPECT_EQ(control.routes(patience), "the routes");
        EXPECT_EQ(control.ping("w_gw", patience), "the echo");
        EXPECT_THROW(control.ping(""), std::invalid_argument);
        EXPECT_THROW(control.ping(large), std::invalid_argument);
    }
    finish();
}

TEST_P(ScriptedGateway, ARefusedRequestKeepsTheConnection) {
    using wire::Fault;
    const std::vector<std::pair<Fault, ErrorCode>> failures = {
        {Fault::no_such_node, ErrorCode::no_such_node},
        {Fault::unreachable, ErrorCode::no_answer},
        {Fault::timed_out, ErrorCode::timed_out},
        {Fault::failed, ErrorCode::call_failed},
        {Fault::busy, ErrorCode::busy},
        {Fault{200}, ErrorCode::refused}};
    play([&] {
        const auto peer = admit_control();
        for (const auto& failure : failures) {
            peer->refuse(RecordKind::call, "the reason", failure.first);
        }
        peer->refuse(RecordKind::routes, "not for you");
    });
    Control control(options);
    for (const auto& [fault, code] : failures) {
        expect_error(code, "the reason", [&] { control.call("w_gw", "act", {}, {patience}); });
    }
    expect_error(ErrorCode::refused, "routes: not for you", [&] { control.routes(patience); });
    finish();
}

TEST_P(ScriptedGateway, LateAnswersAreSkipped) {
    play([&] {
        const auto peer = admit_control();
        const std::uint32_t first = peer->expect(RecordKind::ping).header.id;
        const std::uint32_t second = peer->expect(RecordKind::status).header.id;
        const std::uint32_t third = peer->expect(RecordKind::routes).header.id;
        peer->send(RecordKind::done, second, "late");
        peer->send(RecordKind::error, first, "no answer from w_gw");
        peer->send(RecordKind::done, third, "in time");
    });
    Control control(options);
    expect_error(ErrorCode::timed_out, "ping w_gw", [&] { control.ping("w_gw", Timeout(1)); });
    expect_error(ErrorCode::timed_out, "status", [&] { control.status(Timeout::zero()); });
    EXPECT_EQ(control.routes(patience), "in time");
}

TEST_P(ScriptedGateway, AControlConnectionIsMadeAgain) {
    play([&] { admit_control(); });
    Control control(options);
    finish();

    play([&] {
        auto peer = admit_control();
        peer->answer(RecordKind::status, "after an idle loss");
        peer->expect(RecordKind::status);
        peer->send(RecordKind::error, 0, "stopping");
        admit_control()->expect(RecordKind::status);
        admit_control()->answer(RecordKind::routes, "nothing was sent twice");
    });
    EXPECT_EQ(control.status(patience), "after an idle loss");
    expect_error(ErrorCode::connection_lost, "(stopping)", [&] { control.status(patience); });
    expect_error(ErrorCode::connection_lost, "ended", [&] { control.status(patience); });
    EXPECT_EQ(control.routes(patience), "nothing was sent twice");
    finish();

    stop_listening();
    expect_error(ErrorCode::unreachable, "cannot connect", [&] { control.status(patience); });
}

TEST_P(ScriptedGateway, AnAgentAttachesAgainAndAnswersOnlyOnTheConnectionThatAsked) {
    const auto incoming = [](std::string_view action) {
        return wire::CallFields{5, "w_app", "acme", action, "?"}.encode();
    };
    play([&] {
        auto peer = admit_control();
        peer->answer(RecordKind::attach, "e_app");
        peer->send(RecordKind::incoming, 7, incoming("first"));
        peer = nullptr;
        peer = admit_control();
        const std::string body = peer->expect(RecordKind::attach).body;
        EXPECT_EQ(wire::Attachment::parse(bytes_of(body)).name, "app");
        EXPECT_NE(wire::Attachment::parse(bytes_of(body)).token, 0U);
        peer->send(RecordKind::incoming, 6, incoming("ping"));
        peer->send(RecordKind::incoming, 7, incoming("second"));
        EXPECT_EQ(peer->expect(RecordKind::answer).header.id, 6U);
        EXPECT_EQ(peer->expect(RecordKind::answer).body, "to the second");
    });
    Control control(options);
    EXPECT_EQ(control.attach("app", patience), "e_app");
    const Call first = control.receive(patience).value();
    EXPECT_EQ(std::tie(first.caller, first.caller_tenant, first.action, first.payload),
              std::tuple("w_app", "acme", "first", "?"));
    const Call second = control.receive(patience).value();
    control.answer(first, "to the first");
    control.answer(second, "to the second");
    finish();
}

TEST_P(ScriptedGateway, AClientCallsAndServesOnAConnectionApartFromItsFrames) {
    play([&] {
        const auto data = admit();
        const auto control = admit_control();
        control->answer(RecordKind::attach, "e_app");
        control->answer(RecordKind::call, "pong");
        control->send(RecordKind::incoming, 1,
                      wire::CallFields{5, "w_app", "acme", "act"}.encode());
        EXPECT_EQ(control->expect(RecordKind::answer).body, "no");
    });
    Client client(options);
    client.attach("app", patience);
    EXPECT_EQ(client.call("w_gw", "ping", {}, {patience}), "pong");
    client.fail(std::get<Call>(client.receive(patience).value()), "no");
    finish();
}

TEST_P(ScriptedGateway, AClientSharesItsConnectionIfTheGatewaySaysSo) {
    play([&] {
        const auto data = accept();
        data->send(RecordKind::welcome, data->expect(RecordKind::hello).header.id,
                   text_of(object_bytes(wire::Welcome{4, 0})),
                   wire::Fault{wire::Welcome::shares_calls | wire::Welcome::shares_serving});
        data->answer(RecordKind::attach, "e_app");
        data->answer(RecordKind::call, "pong");
    });
    Client client(options);
    EXPECT_EQ(client.attach("app", patience), "e_app");
    EXPECT_EQ(client.call("w_gw", "ping", {}, {patience}), "pong");
    finish();
}

TEST_P(ScriptedGateway, AnInterruptEndsOneRequest) {
    std::promise<Control*> connected;
    play([&] {
        const auto peer = admit_control();
        const std::uint32_t abandoned = peer->expect(RecordKind::ping).header.id;
        connected.get_future().get()->interrupt();
        const std::uint32_t next = peer->expect(RecordKind::status).header.id;
        peer->send(RecordKind::done, abandoned, "late");
        peer->send(RecordKind::done, next, "in time");
    });
    Control control(options);
    connected.set_value(&control);
    control.interrupt();
    expect_error(ErrorCode::interrupted, "", [&] { control.routes(patience); });
    expect_error(ErrorCode::interrupted, "", [&] { control.ping("w_gw", patience); });
    EXPECT_EQ(control.status(patience), "in time");
    finish();
}

} // namespace
} // namespace trunkline::client
