#include "routing/route_computer.hh"
#include "tests/unit/routing/mesh.hh"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace trunkline::routing {
namespace {

std::optional<Edge> edge_between(const RouteView& view, NodeId from, NodeId to) {
    const RouteView::Link* link = view.link(view.slot_of(from).value(), to);
    return link != nullptr ? std::optional(link->edge) : std::nullopt;
}

TEST(RouteView, ALinkNeedsBothEnds) {
    RouteView view;
    view.set(1, {{2, 5}});
    EXPECT_FALSE(edge_between(view, 1, 2));
    view.set(2, {{1, 5}});
    EXPECT_TRUE(edge_between(view, 1, 2) && edge_between(view, 2, 1));
    view.set(2, {});
    EXPECT_FALSE(edge_between(view, 1, 2) || edge_between(view, 2, 1));
}

TEST(RouteView, ALinkHasTheLowerRttTheHigherLossAndEveryMark) {
    RouteView view;
    view.set(1, {{.peer = 2, .rtt_ms = 5, .loss = 0.1, .is_down = true}});
    view.set(2, {{.peer = 1, .rtt_ms = 7, .loss = 0.2, .is_backup = true, .is_no_transit = true}});
    EXPECT_EQ(edge_between(view, 1, 2), (Edge{2, 5, 0.2, true, true, false, true}));
    EXPECT_EQ(edge_between(view, 2, 1), (Edge{1, 5, 0.2, true, true, true}));
}

TEST(RouteView, SetSaysWhetherAnythingChanged) {
    RouteView view;
    EXPECT_TRUE(view.set(1, {}));
    EXPECT_TRUE(view.set(1, {{2, 5}}));
    EXPECT_FALSE(view.set(1, {{2, 5}}));
    EXPECT_TRUE(view.set(1, {{2, 6}}));
}

TEST(RouteView, LoopsAndRepeatedEdgesAreIgnored) {
    RouteView view;
    view.set(2, {{1, 9}, {1, 2}});
    view.set(1, {{1, 1}, {2, 5}, {2, 3}});
    EXPECT_EQ(view.links_at(*view.slot_of(1)).size(), 1U);
    EXPECT_EQ(view.links_at(*view.slot_of(2)).size(), 1U);
    EXPECT_EQ(edge_between(view, 1, 2), (Edge{2, 5}));
}

TEST(RouteView, AnErasedNodeLeavesOnlyItsSlot) {
    Mesh mesh;
    mesh.join(1, {2, 5});
    mesh.view.erase(2);
    mesh.view.erase(2);
    EXPECT_FALSE(mesh.view.slot_of(2) || edge_between(mesh.view, 1, 2));
    mesh.view.set(3, {{1, 5}});
    EXPECT_EQ(mesh.view.slots(), 2U);
    EXPECT_FALSE(edge_between(mesh.view, 3, 1));
    mesh.view.set(2, {{1, 5}});
    EXPECT_EQ(mesh.view.slots(), 3U);
    EXPECT_TRUE(edge_between(mesh.view, 1, 2));
}

TEST(RouteView, AWalkStopsAtAMissingLink) {
    Mesh mesh;
    mesh.join(1, {2, 5});
    mesh.join(2, {3, 5});
    Hops visited;
    const auto note = [&](const Edge& edge) { visited.push_back(edge.peer); };
    mesh.view.walk(1, {2, 3, 1, 2}, note);
    mesh.view.walk(9, {2}, note);
    EXPECT_EQ(visited, (Hops{2, 3}));
}

TEST(RouteComputer, WeighsLossAndNeverGivesZero) {
    EXPECT_DOUBLE_EQ(weight_of({.rtt_ms = 10, .loss = 0.02}, Metric::latency), 13.6);
    EXPECT_DOUBLE_EQ(weight_of({.rtt_ms = 10, .loss = 0.12}, Metric::latency), 91.6);
    EXPECT_GT(weight_of({}, Metric::latency), 0);
}

TEST(RouteComputer, ABackupBeatsOnlyALinkThatIsDown) {
    Mesh mesh;
    mesh.join(1, {.peer = 2, .rtt_ms = 1, .is_backup = true});
    mesh.join(1, {3, 5000});
    for (const bool is_down : {false, true}) {
        mesh.join(3, {.peer = 2, .rtt_ms = 5000, .loss = 1, .is_down = is_down});
        for (const Metric metric : {Metric::latency, Metric::hops}) {
            RouteComputer computer;
            computer.compute(mesh.view, *mesh.view.slot_of(1), metric, Traffic::own);
            Hops hops;
            computer.path_to(mesh.view, *mesh.view.slot_of(2), hops);
            EXPECT_EQ(hops, is_down ? Hops{2} : (Hops{3, 2}));
        }
    }
}

constexpr NodeId nodes = 9;

template <typename Cell>
using Matrix = std::array<std::array<Cell, nodes + 1>, nodes + 1>;

/// What is asked of a path, with the rules restated from their definitions.
struct Question {
    const Matrix<std::optional<Edge>>& edges;
    NodeId source;
    NodeId destination;
    Metric metric;
    Traffic traffic;

    double weight(NodeId a, NodeId b) const {
        const std::optional<Edge>& edge = edges[std::min(a, b)][std::max(a, b)];
        const NodeId marker = std::min(a, b);
        const bool is_its_own = (marker == b && b == destination) ||
                                (marker == a && a == source && traffic == Traffic::own);
        if (!edge || (edge->is_no_transit && !is_its_own)) {
            return no_path;
        }
        const double latency =
            edge->rtt_ms +
            (3 * edge->loss + 10 * std::max(edge->loss - 0.02, 0.0)) * (edge->rtt_ms + 50);
        return (metric == Metric::hops ? weight_of_hop : latency) +
               (edge->is_backup ? weight_of_backup : 0) + (edge->is_down ? weight_of_down : 0);
    }

    double floyd_warshall() const {
        Matrix<double> best{};
        for (NodeId a = 1; a <= nodes; ++a) {
            for (NodeId b = 1; b <= nodes; ++b) {
                best[a][b] = a == b ? 0 : weight(a, b);
            }
        }
        for (NodeId via = 1; via <= nodes; ++via) {
            for (NodeId a = 1; a <= nodes; ++a) {
                for (NodeId b = 1; b <= nodes; ++b) {
                    best[a][b] = std::min(best[a][b], best[a][via] + best[via][b]);
                }
            }
        }
        return best[source][destination];
    }
};

/// Its figures are multiples of a power of two, so that sums are exact in any order.
Matrix<std::optional<Edge>> random_graph(unsigned seed, Mesh& mesh) {
    std::mt19937 random(seed);
    const auto one_in = [&](unsigned n) { return random() % n == 0; };
    Matrix<std::optional<Edge>> edges;
    for (NodeId a = 1; a <= nodes; ++a) {
        mesh.view.set(a, {});
    }
    for (NodeId a = 1; a <= nodes; ++a) {
        for (NodeId b = a + 1; b <= nodes; ++b) {
            if (one_in(2 + seed % 3)) {
                edges[a][b] = Edge{b,
                                   static_cast<double>(1 + random() % 80),
                                   one_in(4) ? 1.0 / 32 : 0,
                                   one_in(8),
                                   one_in(6),
                                   one_in(4)};
                mesh.join(a, *edges[a][b]);
            }
        }
    }
    return edges;
}

void check_path(const RouteView& view, const RouteComputer& computer, const Question& question) {
    SCOPED_TRACE(testing::Message() << question.source << " to " << question.destination);
    const RouteView::Slot slot = *view.slot_of(question.destination);
    const double expected = question.floyd_warshall();
    ASSERT_DOUBLE_EQ(computer.weight_to(slot), expected);

    Hops hops = {99};
    computer.path_to(view, slot, hops);
    double walked = 0;
    NodeId at = question.source;
    for (const NodeId hop : hops) {
        walked += question.weight(std::exchange(at, hop), hop);
    }
    ASSERT_EQ(at, expected == no_path ? question.source : question.destination);
    ASSERT_DOUBLE_EQ(walked, expected == no_path ? 0 : expected);
}

TEST(RouteComputer, AgreesWithFloydWarshall) {
    RouteComputer computer;
    for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
        SCOPED_TRACE(testing::Message() << "seed " << seed);
        Mesh mesh;
        const auto edges = random_graph(seed, mesh);
        const Metric metric = seed % 4 == 0 ? Metric::hops : Metric::latency;
        for (const Traffic traffic : {Traffic::own, Traffic::relayed}) {
            for (NodeId from = 1; from <= nodes; ++from) {
                computer.compute(mesh.view, *mesh.view.slot_of(from), metric, traffic);
                for (NodeId to = 1; to <= nodes; ++to) {
                    check_path(mesh.view, computer, {edges, from, to, metric, traffic});
                }
            }
        }
    }
}

} // namespace
} // namespace trunkline::routing
