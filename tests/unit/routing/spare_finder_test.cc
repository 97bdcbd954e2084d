#include "routing/path_table.hh"
#include "routing/spare_finder.hh"
#include "tests/unit/routing/mesh.hh"

#include <gtest/gtest.h>

#include <random>

namespace trunkline::routing {
namespace {

using Spares = std::vector<Hops>;

/// From node 1 to node 4 through node 2, or more slowly through node 3.
class Square : public testing::Test, public Mesh {
protected:
    Square() {
        join(1, {2, 1});
        join(2, {4, 1});
        join(1, {3, 5});
        join(3, {4, 5});
    }

    Spares spares_of(const Hops& route) { return SpareFinder(view, 1).find(route); }
};

TEST_F(Square, ASpareSharesNoRelayAndNoLink) {
    join(3, {2, 1});
    EXPECT_EQ(spares_of({2, 4}), (Spares{{3, 4}}));
    EXPECT_EQ(spares_of({2}), (Spares{{3, 2}}));
    cut(3, 4);
    EXPECT_EQ(spares_of({2, 4}), Spares{});
}

TEST_F(Square, ObeysTheMarks) {
    for (const Edge& marked :
         {Edge{.peer = 4, .is_down = true}, Edge{.peer = 4, .is_backup = true},
          Edge{.peer = 4, .is_no_transit = true}, Edge{.peer = 4, .is_draining = true},
          Edge{.peer = 4, .is_metered = true}}) {
        join(3, marked);
        EXPECT_EQ(spares_of({2, 4}), Spares{});
        EXPECT_EQ(SpareFinder(view, 1).weight_of({{3, 4}}), no_path);
    }
    join(4, {.peer = 3, .is_no_transit = true});
    join(1, {.peer = 3, .is_no_transit = true});
    EXPECT_EQ(spares_of({2, 4}), (Spares{{3, 4}})) << "the ends relay nothing";
}

bool reaches(const RouteView& view, NodeId goal, NodeId without, bool without_direct) {
    std::set<NodeId> found{1};
    for (std::size_t round = 0; round < view.slots(); ++round) {
        for (const NodeId node : std::set(found)) {
            for (const RouteView::Link& link : view.links_at(*view.slot_of(node))) {
                const NodeId peer = link.edge.peer;
                if (peer != without && !(without_direct && node == 1 && peer == goal)) {
                    found.insert(peer);
                }
            }
        }
    }
    return found.contains(goal);
}

// By Menger's theorem, two disjoint paths exist unless one relay or the one link parts the ends.
TEST(SpareFinder, FindsSparesWheneverNoOneFailureCutsEveryPath) {
    constexpr NodeId goal = 9;
    std::mt19937 random(1);
    int pairs = 0;
    for (int round = 0; round < 1500; ++round) {
        Mesh mesh;
        for (NodeId node = 2; node <= goal; ++node) {
            mesh.join(node, {1 + random() % (node - 1), static_cast<double>(1 + random() % 50)});
            if (random() % 2 == 0) {
                mesh.join(node,
                          {1 + random() % (node - 1), static_cast<double>(1 + random() % 200)});
            }
        }
        PathTable table({});
        table.update(mesh.view, 1);
        const Hops& route = table.find(goal)->hops;
        bool is_robust = reaches(mesh.view, goal, 0, true);
        for (NodeId relay = 2; relay < goal; ++relay) {
            is_robust &= reaches(mesh.view, goal, relay, false);
        }
        Spares paths = SpareFinder(mesh.view, 1).find(route);
        ASSERT_EQ(!paths.empty(), is_robust) << round;
        pairs += paths.size() == 2 ? 1 : 0;
        paths.push_back(route);
        for (NodeId relay = 2; is_robust && relay < goal; ++relay) {
            ASSERT_LT(std::ranges::count(paths[0], relay) + std::ranges::count(paths[1], relay), 2);
        }
    }
    EXPECT_GT(pairs, 0);
}

} // namespace
} // namespace trunkline::routing
