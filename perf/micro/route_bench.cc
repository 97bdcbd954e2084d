#include "perf/micro/route_bench.hh"

#include "base/time.hh"
#include "routing/path_table.hh"

#include <algorithm>
#include <random>

namespace trunkline::perf {
namespace {

using routing::Edge;
using routing::NodeId;

constexpr std::size_t updates = 2000;

class RandomMesh {
public:
    explicit RandomMesh(const RouteBenchOptions& options) : nodes_(options.nodes) {
        // A tree comes first, so that every node is reachable.
        for (std::size_t i = 0; i < nodes_.size(); ++i) {
            nodes_[i].id = random_();
            if (i > 0) {
                join(nodes_[i], nodes_[random_() % i]);
            }
        }
        const std::size_t degree = std::min(options.degree, options.nodes - 1);
        while (links_ < nodes_.size() * degree / 2) {
            Node& from = any_node();
            join(from, any_node());
        }
    }

    struct Node {
        NodeId id = 0;
        std::vector<Edge> edges;
    };

    const std::vector<Node>& nodes() const { return nodes_; }
    std::size_t links() const { return links_; }

    /// Gives every edge of some node a new round-trip time.
    const Node& change_a_node() {
        Node& node = any_node();
        for (Edge& edge : node.edges) {
            edge.rtt_ms = any_rtt_ms();
        }
        return node;
    }

private:
    Node& any_node() { return nodes_[random_() % nodes_.size()]; }
    double any_rtt_ms() { return std::uniform_real_distribution(1.0, 100.0)(random_); }

    void join(Node& a, Node& b) {
        if (a.id != b.id && std::ranges::find(a.edges, b.id, &Edge::peer) == a.edges.end()) {
            a.edges.push_back({b.id, any_rtt_ms()});
            b.edges.push_back({a.id, any_rtt_ms()});
            ++links_;
        }
    }

    std::mt19937_64 random_{1};
    std::vector<Node> nodes_;
    std::size_t links_ = 0;
};

} // namespace

RouteBenchResult run_route_bench(const RouteBenchOptions& options) {
    RandomMesh mesh(options);
    routing::RouteView view;
    for (const RandomMesh::Node& node : mesh.nodes()) {
        view.set(node.id, node.edges);
    }
    const NodeId source = mesh.nodes().back().id;
    routing::PathTable table({});
    table.update(view, source);

    std::vector<double> times_us;
    std::size_t rerouted = 0;
    while (times_us.size() < updates) {
        const RandomMesh::Node& node = mesh.change_a_node();
        const Time start = Clock::now();
        view.set(node.id, node.edges);
        rerouted += table.update(view, source) ? 1 : 0;
        times_us.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    }
    std::ranges::sort(times_us);
    return {mesh.links(), updates, rerouted, times_us[updates / 2 - 1],
            times_us[updates * 99 / 100 - 1]};
}

} // namespace trunkline::perf
