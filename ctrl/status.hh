#pragma once

#include "ctrl/mesh/topology.hh"
#include "dataplane/counters.hh"
#include "routing/link_metrics.hh"
#include <memory>

namespace trunkline::ctrl {

struct Health {
    std::vector<std::string> faults;
    std::vector<std::string> warnings;
};

/// A copy of what only the control core may look at, so that another thread can render it.
struct Status {
    struct Lane {
        unsigned index;
        std::string_view transport;
        unsigned worker;
    };
    struct Measures {
        double rtt_ms;
        double jitter_ms;
        double loss;
        double send_latency_ms;
        double sent_mb_per_s;
        double received_mb_per_s;
        double cost;
    };
    struct Link {
        std::string peer;
        std::string_view state;
        std::string address;
        bool was_dialled = false;
        bool is_inferred = false;
        bool is_metered = false;
        bool is_resting = false;
        bool has_fallen_back = false;
        std::string transport_note;
        std::optional<Measures> measures;
        std::vector<Lane> lanes;
        unsigned lanes_wanted = 0;
        routing::LaneTotals totals;
        std::uint64_t key_updates = 0;
        std::string last_error;
    };
    struct Dial {
        std::string target;
        std::string_view state;
        std::string peer;
        unsigned failures;
        Duration retry_in;
        std::string last_error;
    };
    struct Traffic {
        std::string peer;
        std::shared_ptr<const dataplane::PeerTraffic> shards;
    };
    struct Agent {
        std::string node;
        std::string tenant;
    };
    struct Watched {
        std::string node;
        std::string_view state;
        Duration since_tick;
    };
    using Counts = std::vector<std::pair<std::string_view, std::uint64_t>>;

    std::vector<Link> links;
    std::vector<Dial> dials;
    std::vector<Traffic> traffic;
    std::vector<Topology::Route> routes;
    std::vector<Agent> agents;
    std::vector<Watched> watched;
    Counts calls;         // By outcome.
    Counts control_drops; // By reason.
    std::uint64_t inference_attempts = 0;
};

} // namespace trunkline::ctrl
