// Calls and the watchdog, against docs/calls.md.

#include "tests/sim/world.hh"

#include <gtest/gtest.h>

namespace trunkline::sim {
namespace {

using ctrl::Liveness;
using ctrl::Outcome;
using wire::Fault;

/// Notes the calls that it is given, and echoes them unless it is told to sit on them.
struct Agent {
    Agent(Site& at, const std::string& node, const std::string& tenant = "default")
        : site(at), name{tenant, node} {
        site->calls().agents().attach(
            name,
            [this](std::uint32_t id, const proto::Call& call) {
                given.push_back(call.payload());
                if (is_answering) {
                    site->network().at(site->network().now(), [this, id, payload = call.payload()] {
                        answer(id, payload);
                    });
                }
            },
            [this] { return is_reading; });
    }

    void answer(std::uint32_t id, const std::string& payload) const {
        site->calls().agents().on_answer(name, id, {std::nullopt, payload}, site->network().now());
    }

    Site& site;
    ctrl::AgentName name;
    std::vector<std::string> given;
    bool is_answering = true;
    bool is_reading = true;
};

class Calls : public testing::Test {
protected:
    /// West reaches east directly, and through the global.
    void build() {
        global = &world.add_site("global");
        west = &world.add_site("west");
        east = &world.add_site("east");
        direct = &world.link(*west, *east, {});
        world.link(*west, *global, {.rtt = 40ms});
        uplink = &world.link(*east, *global, {.rtt = 40ms});
        ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 10s));
        world.run_for(1s);
    }

    void place(const ctrl::AgentName& callee, const std::string& payload,
               std::uint32_t timeout_ms = 0, const std::string& tenant = "default") {
        proto::Call call;
        call.set_callee(callee.node);
        call.set_callee_tenant(callee.tenant);
        call.set_caller_tenant(tenant);
        call.set_payload(payload);
        call.set_timeout_ms(timeout_ms);
        (*west)->calls().call(call, world.now(),
                              [this](Outcome outcome) { outcomes.push_back(std::move(outcome)); });
    }

    Outcome await(const std::string& node, std::uint32_t timeout_ms = 0) {
        outcomes.clear();
        place({"default", node}, "?", timeout_ms);
        EXPECT_TRUE(world.run_until([&] { return !outcomes.empty(); }, 10min));
        return outcomes.at(0);
    }

    const ctrl::Census::Gateway& listed(const std::string& name) const {
        return (*global)->watchdog().census().gateways().at(name);
    }

    World world;
    Site* global = nullptr;
    Site* west = nullptr;
    Site* east = nullptr;
    Cable* direct = nullptr;
    Cable* uplink = nullptr;
    std::vector<Outcome> outcomes;
};

TEST_F(Calls, ArriveOnceAndInOrderWhileTheirPathFails) {
    build();
    const Agent agent(*east, "east_app");
    std::vector<std::string> sent;
    for (int i = 0; i < 2000; ++i) {
        direct->is_dark = i / 300 % 2 == 1;
        place(agent.name, sent.emplace_back(std::to_string(i)));
        world.run_for(i < 1000 ? 5ms : 20ms);
    }
    ASSERT_TRUE(world.run_until([&] { return outcomes.size() == sent.size(); }, 20s));
    EXPECT_EQ(agent.given, sent);
    EXPECT_TRUE(std::ranges::equal(outcomes, sent, {}, &Outcome::body));
}

TEST_F(Calls, CrossASlowLinkOnce) {
    west = &world.add_site("west");
    east = &world.add_site("east");
    world.link(*west, *east, {.bits_per_s = 1e6});
    ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 10s));
    Agent agent(*east, "east_app");
    agent.is_answering = false;
    for (int i = 0; i < 4; ++i) {
        place(agent.name, std::string(200'000, 'x'));
    }
    world.run_for(30s);
    EXPECT_EQ(agent.given.size(), 4U);
    EXPECT_LT((*west)->message_bytes_sent, 5 * 200'000U);
}

TEST(Channel, SendsAgainWhatAProbeShowsToBeLost) {
    Time now{1h};
    ctrl::Channel sender(10, now);
    ctrl::Channel receiver(10, now);
    sender.push("default", {{}, never});
    sender.push("default", {{}, never});
    EXPECT_FALSE(receiver.on_packet(sender.poll({1}, 1ms, now).at(1), now));
    now += 2s;
    const std::vector<proto::Packet> probes = sender.poll({1}, 1ms, now);
    ASSERT_EQ(probes.size(), 1U);
    EXPECT_FALSE(receiver.on_packet(probes[0], now));
    sender.on_packet(receiver.poll({2}, 1ms, now).at(0), now);
    const std::vector<proto::Packet> copies = sender.poll({1}, 1ms, now);
    EXPECT_TRUE(receiver.on_packet(copies.at(0), now));
    EXPECT_TRUE(receiver.on_packet(copies.at(1), now));
}

TEST_F(Calls, ToAnAgentThatDoesNotReadWaitAndLeaveRoomForItsTenantsOthers) {
    build();
    Agent deaf(*west, "west_deaf");
    const Agent other(*west, "west_other");
    deaf.is_reading = false;
    for (int i = 0; i < 200; ++i) {
        place(deaf.name, std::string(wire::call_bytes_max, 'x'));
    }
    EXPECT_EQ(outcomes.back().body, "too many calls are waiting for west_deaf");
    EXPECT_EQ(await("west_other").body, "?");
    EXPECT_TRUE(deaf.given.empty());
    deaf.is_reading = true;
    EXPECT_TRUE(world.run_until([&] { return deaf.given.size() == 16; }, 1s));
}

TEST_F(Calls, NeedNoLanes) {
    build();
    direct->drops_lanes = uplink->drops_lanes = true;
    world.run_for(10s);
    EXPECT_EQ(await("east_gw").body, "?");
}

TEST_F(Calls, FindAnAgentAtAnyGatewayOfItsRegion) {
    build();
    world.config.agentname = "second";
    Site& second = world.add_site("east");
    world.link(second, *global, {});
    world.run_for(2s);
    for (Site* site : {&second, east, &second}) {
        const Agent agent(*site, "east_app");
        EXPECT_EQ(await("east_app").body, "?");
        (*site)->calls().agents().detach(agent.name);
        EXPECT_EQ(await("east_app").fault, Fault::no_such_node);
    }
    EXPECT_EQ(await("south_app").fault, Fault::no_such_node);
}

TEST_F(Calls, ToAGatewayThatIsCutOffFailAndThenFailAtOnce) {
    build();
    direct->is_dark = uplink->is_dark = true;
    const Time began = world.now();
    EXPECT_EQ(await("east_gw").fault, Fault::unreachable);
    EXPECT_LT(world.now() - began, 6s);
    outcomes.clear();
    place({"default", "east_app"}, "?");
    EXPECT_EQ(outcomes.at(0).body, "east_app is unreachable, if it is at east_gw");
}

TEST_F(Calls, EndAtTheirTimeoutOrTheTtlAndAreNotDeliveredLater) {
    world.config.controlplane_ttl = 2s;
    world.config.queue_prefetch_limit = 1;
    build();
    Agent agent(*east, "east_app");
    agent.is_answering = false;
    const Time began = world.now();
    place(agent.name, "takes the window", 60'000);
    EXPECT_EQ(await("east_app", 500).fault, Fault::timed_out);
    ASSERT_TRUE(world.run_until([&] { return outcomes.size() == 2; }, 5s));
    EXPECT_NEAR((world.now() - began) / 1ms, 2000, 20);
    world.run_for(1s);
    EXPECT_EQ(agent.given, std::vector<std::string>{"takes the window"});
    EXPECT_EQ((*east)->calls().counters().expired, 1U);
}

TEST_F(Calls, KeepToTheWindowsOfTheBridgeAndOfTheAgent) {
    world.config.broker_bridge_prefetch = 2;
    world.config.queue_prefetch_limit = 5;
    build();
    Agent agent(*east, "east_app");
    agent.is_answering = false;
    for (int i = 0; i < 10; ++i) {
        place(agent.name, "?");
    }
    world.run_for(9ms);
    EXPECT_EQ(agent.given.size(), 2U);
    world.run_for(1s);
    EXPECT_EQ(agent.given.size(), 5U);
    agent.answer(1, "!");
    EXPECT_EQ(agent.given.size(), 6U);
}

TEST_F(Calls, OfOneTenantNeitherFillTheGatewayNorGoFirst) {
    build();
    for (int i = 0; i < 200; ++i) {
        place({"rival", "east_gw"}, std::string(wire::call_bytes_max, 'x'), 0, "rival");
    }
    EXPECT_EQ(outcomes.at(0).fault, Fault::busy);
    outcomes.clear();
    place({"default", "east_gw"}, "?");
    ASSERT_TRUE(world.run_until(
        [&] { return std::ranges::count(outcomes, "?", &Outcome::body) > 0; }, 60s));
    EXPECT_LT(outcomes.size(), 12U);
}

TEST_F(Calls, CrossTenantsOnlyIfTheCalleesGatewayAgrees) {
    build();
    const Agent agent(*east, "east_app", "acme");
    EXPECT_EQ(await("east_app").fault, Fault::no_such_node);
    outcomes.clear();
    place(agent.name, "forged", 0, "rival");
    place(agent.name, "allowed", 0, "cresco-system");
    world.run_for(1s);
    EXPECT_EQ(outcomes.at(0).fault, Fault::refused);
    EXPECT_EQ(agent.given, std::vector<std::string>{"allowed"});
}

TEST_F(Calls, TheGlobalListsASilentGatewayAsStaleThenLostAndThenActiveAgain) {
    build();
    world.run_for(5min);
    EXPECT_EQ(listed("east_gw").liveness, Liveness::active);
    direct->is_dark = uplink->is_dark = true;
    ASSERT_TRUE(
        world.run_until([&] { return listed("east_gw").liveness == Liveness::stale; }, 95s));
    EXPECT_GT(world.now() - listed("east_gw").last_tick, 50s);
    world.run_for(44s);
    EXPECT_EQ(listed("east_gw").liveness, Liveness::stale);
    world.run_for(2s);
    EXPECT_EQ(listed("east_gw").liveness, Liveness::lost);
    EXPECT_EQ(listed("west_gw").liveness, Liveness::active);
    direct->is_dark = false;
    EXPECT_TRUE(
        world.run_until([&] { return listed("east_gw").liveness == Liveness::active; }, 16s));
}

TEST_F(Calls, AFullResendHealsAnUpdateThatWasLost) {
    build();
    const Agent early(*east, "east_early");
    world.run_for(1s);
    EXPECT_EQ(listed("east_gw").agents, std::set{early.name});
    direct->is_dark = uplink->is_dark = true;
    world.run_for(5s);
    (*east)->calls().agents().detach(early.name);
    const Agent late(*east, "east_late");
    direct->is_dark = uplink->is_dark = false;
    world.run_for(30s);
    EXPECT_EQ(listed("east_gw").agents, std::set{early.name});
    world.run_for(30s);
    EXPECT_EQ(listed("east_gw").agents, std::set{late.name});
}

} // namespace
} // namespace trunkline::sim
