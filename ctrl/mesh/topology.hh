#pragma once

#include "base/time.hh"

#include <optional>
#include <string>
#include <vector>

namespace trunkline::proto {
class Advert;
}

namespace trunkline::ctrl {

class Mesh;

/// The mesh as one gateway sees it, by name: a copy that another thread can render.
struct Topology {
    struct Edge {
        std::string peer;
        double rtt_ms; // 0 if it is not yet measured.
        double cost;
        double loss;
        unsigned lanes;
        bool is_inferred;
        bool is_backup;
        bool is_no_transit;
        bool is_metered;
    };
    struct Node {
        std::string name;
        std::string region;
        bool is_global;
        std::vector<std::string> addresses;
        std::vector<Edge> edges;
        Duration age{};
    };
    struct Spare {
        std::vector<std::string> path;
        double rtt_ms;
    };
    struct Route {
        std::string destination;
        std::vector<std::string> path; // Empty while there is none.
        bool is_via_global = false;
        double rtt_ms = 0; // The sum over its edges. Those below are probed end to end.
        std::optional<double> probed_ms;
        std::optional<double> direct_ms;
        std::optional<double> via_global_ms;
        std::uint64_t changes = 0;

        std::vector<Spare> spares;
        std::optional<bool> spare_answers; // Known only while frames go.
        bool is_spare_winning = false;
        std::uint64_t copies_sent = 0;
        std::uint64_t copies_arrived = 0;
        std::uint64_t copies_won = 0;
    };

    std::string observer;
    std::vector<Node> nodes;
    std::vector<Route> routes;
};

Topology topology_of(const Mesh& mesh, Time now);
std::vector<Topology::Route> routes_of(const Mesh& mesh);
Topology::Node node_of(const Mesh& mesh, const proto::Advert& advert);

} // namespace trunkline::ctrl
