#include "routing/path_table.hh"
#include "tests/unit/routing/mesh.hh"

#include <gtest/gtest.h>

#include <random>

namespace trunkline::routing {
namespace {

/// Node 1 reaches node 3 through node 2 in 20 ms, or directly in 25.
class Triangle : public testing::Test, public Mesh {
protected:
    Triangle() {
        join(1, {2, 10});
        join(2, {3, 10});
        join(1, {3, 25});
        update();
    }

    bool update() { return table.update(view, 1); }
    Hops hops() const { return table.find(3) != nullptr ? table.find(3)->hops : Hops{}; }

    PathTable table{{.margin_ms = 10}};
};

TEST_F(Triangle, StartsOnTheBestPath) {
    EXPECT_EQ(hops(), (Hops{2, 3}));
    EXPECT_EQ(table.find(3)->weight, 20);
    EXPECT_EQ(table.find(1), nullptr);
    EXPECT_FALSE(update());
}

TEST_F(Triangle, MovesOnlyForMoreThanTheMargin) {
    join(2, {3, 25});
    EXPECT_FALSE(update());
    EXPECT_EQ(table.find(3)->weight, 35);
    join(2, {3, 25.5});
    EXPECT_TRUE(update());
    EXPECT_EQ(hops(), Hops{3});
    join(2, {3, 5});
    EXPECT_FALSE(update());
    join(2, {3, 4.5});
    EXPECT_TRUE(update());
    EXPECT_EQ(hops(), (Hops{2, 3}));
}

TEST_F(Triangle, LeavesAWithdrawnLinkAtOnce) {
    cut(3, 2);
    EXPECT_TRUE(update());
    EXPECT_EQ(hops(), Hops{3});
}

TEST_F(Triangle, LeavesALinkThatIsDownAtOnce) {
    join(2, {.peer = 3, .rtt_ms = 10, .is_down = true});
    EXPECT_TRUE(update());
    EXPECT_EQ(hops(), Hops{3});
}

TEST_F(Triangle, LeavesARelayThatIsGoneAndForgetsIt) {
    view.erase(2);
    EXPECT_TRUE(update());
    EXPECT_EQ(hops(), Hops{3});
    EXPECT_EQ(table.find(2), nullptr);
}

TEST_F(Triangle, LeavesALinkThatNoLongerTakesTransit) {
    join(3, {4, 10});
    update();
    ASSERT_EQ(table.find(4)->hops, (Hops{2, 3, 4}));
    join(3, {.peer = 2, .rtt_ms = 10, .is_no_transit = true});
    EXPECT_TRUE(update());
    EXPECT_EQ(table.find(4)->hops, (Hops{3, 4}));
    EXPECT_EQ(hops(), (Hops{2, 3}));
}

TEST_F(Triangle, SaysWhenTheOnlyPathStopsAndStartsCarryingData) {
    join(3, {4, 10});
    update();
    for (const bool is_down : {true, false}) {
        join(3, {.peer = 4, .rtt_ms = 10, .is_down = is_down});
        EXPECT_TRUE(update());
        EXPECT_EQ(table.find(4)->hops, (Hops{2, 3, 4}));
        EXPECT_EQ(table.find(4)->carries_data(), !is_down);
    }
}

TEST_F(Triangle, ForgetsWhatItCannotReach) {
    view.set(3, {});
    EXPECT_TRUE(update());
    EXPECT_EQ(table.find(3), nullptr);
    view.erase(1);
    EXPECT_TRUE(update());
    EXPECT_EQ(table.find(2), nullptr);
    EXPECT_FALSE(update());
}

/// Nodes 1 and 2 have each seen its own link to 3 slow, and chosen the other. Returns whether they
/// still do once both links are seen to be alike.
bool hold_each_other(PathTable::Policy policy, double between_ms, double onward_ms) {
    Mesh mesh;
    mesh.join(1, {2, between_ms});
    const auto first_hop = [&](NodeId node, NodeId other) {
        PathTable table(policy);
        mesh.join(other, {3, onward_ms});
        for (const double rtt_ms : {1000.0, onward_ms}) {
            mesh.join(node, {3, rtt_ms});
            table.update(mesh.view, node);
        }
        return table.find(3)->hops.front();
    };
    return first_hop(1, 2) == 2 && first_hop(2, 1) == 1;
}

TEST(HopByHop, TwoNodesAsFarFromTheDestinationDoNotHoldEachOther) {
    EXPECT_TRUE(hold_each_other({.is_hop_by_hop = false}, 1, 20));
    // Tenths are inexact, so some of these sums round down.
    for (int between = 1; between <= 20; ++between) {
        for (int onward = 1; onward <= 20; ++onward) {
            ASSERT_FALSE(hold_each_other({.is_hop_by_hop = true}, between / 10.0, onward / 10.0))
                << between << " and " << onward << " tenths";
        }
    }
}

TEST(HopByHop, KeepsAPathWhoseFirstHopIsNearer) {
    Mesh mesh;
    mesh.join(1, {2, 10});
    mesh.join(2, {3, 10});
    PathTable table({.is_hop_by_hop = true});
    table.update(mesh.view, 1);
    mesh.join(1, {3, 15});
    EXPECT_FALSE(table.update(mesh.view, 1));
    EXPECT_EQ(table.find(3)->hops, (Hops{2, 3}));
}

bool arrives(const std::vector<PathTable>& tables, NodeId at, NodeId destination) {
    for (std::size_t hops = 0; at != destination && hops < tables.size(); ++hops) {
        const Path* path = tables[at].find(destination);
        at = path != nullptr ? path->hops.front() : at;
    }
    return at == destination;
}

TEST(HopByHop, NeverLoopsOnceAllHaveTheSameView) {
    constexpr NodeId node_count = 8;
    for (unsigned seed = 0; seed < 20; ++seed) {
        std::mt19937 random(seed);
        const auto rtt_ms = [&] { return static_cast<double>(1 + random() % 40) * 0.3; };
        Mesh mesh;
        for (NodeId node = 1; node < node_count; ++node) {
            mesh.join(node, {node + 1, rtt_ms()});
        }
        std::vector tables(node_count + 1,
                           PathTable({.traffic = Traffic::relayed, .is_hop_by_hop = true}));
        for (int round = 0; round < 50; ++round) {
            // Each node sees a state of the mesh that the others miss.
            for (NodeId node = 1; node <= node_count; ++node) {
                const NodeId end = 1 + random() % (node_count - 1);
                mesh.join(end, {end + 1 + random() % (node_count - end), rtt_ms()});
                tables[node].update(mesh.view, node);
            }
            for (NodeId node = 1; node <= node_count; ++node) {
                tables[node].update(mesh.view, node);
            }
            for (NodeId pair = 0; pair < node_count * node_count; ++pair) {
                ASSERT_TRUE(arrives(tables, 1 + pair / node_count, 1 + pair % node_count))
                    << "seed " << seed << ", round " << round;
            }
        }
    }
}

} // namespace
} // namespace trunkline::routing
