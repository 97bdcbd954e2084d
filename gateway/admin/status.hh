#pragma once

#include "base/time.hh"
#include "ctrl/mesh/topology.hh"
#include "dataplane/counters.hh"
#include "routing/link_metrics.hh"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace trunkline::ctrl {

struct Host;
struct QueryFigures;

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
    struct Subscription {
        std::string client;
        std::string topic;
        bool drops;
        std::size_t behind_bytes = 0;
        bool is_slowing = false;
        std::string tenant; // The client's.
        std::string selector;
        std::string pattern;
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
    struct Bridge {
        std::string broker;
        bool is_up = false;
        std::uint64_t breaks = 0;
        std::string last_error;
    };
    struct Tunnel {
        std::string id;
        std::string listen; // Empty at the end that dials.
        std::string peer;
        std::string target;
        std::string_view state;
        bool is_configured;
        unsigned connections;
        std::uint64_t bytes_sent; // To the peer.
        std::uint64_t bytes_received;
        std::string last_error;
    };
    using Counts = std::vector<std::pair<std::string_view, std::uint64_t>>;
    struct Feed {
        std::string name;
        std::string_view direction;
        std::string address;
        std::string_view transport;
        std::string tenant;
        std::string topic;
        unsigned worker;
        std::string_view state;
        std::uint64_t datagrams = 0;
        std::uint64_t bytes = 0;
        Counts drops;                    // By reason.
        std::uint64_t backlog_bytes = 0; // Of an inbound one.
        std::uint64_t missed = 0;        // Frames that an outbound one was told of and did not get.
    };
    struct Viewers {
        std::uint64_t present = 0;
        std::uint64_t updates_skipped = 0;
        std::uint64_t stalled = 0;
    };
    struct Reload {
        std::uint64_t at_ms; // Unix time.
        std::string error;   // If it is set, nothing below is, and nothing has changed.
        std::vector<std::string> changed;
        std::vector<std::string> needs_restart;
        std::vector<std::string> warnings;
    };

    Duration uptime{};
    std::vector<unsigned> clients_by_worker;
    bool is_draining = false;
    std::vector<Link> links;
    std::vector<Dial> dials;
    std::vector<Traffic> traffic;
    std::vector<Subscription> subscriptions;
    std::vector<Topology::Route> routes;
    std::vector<Agent> agents;
    std::vector<Watched> watched;
    std::optional<Bridge> activemq;
    std::vector<Tunnel> tunnels;
    Counts tunnel_endings;
    std::vector<std::shared_ptr<const QueryFigures>> queries;
    std::vector<Feed> feeds;
    Viewers viewers;      // Of the dashboard.
    Counts calls;         // By outcome.
    Counts control_drops; // By reason.
    std::uint64_t inference_attempts = 0;
    std::optional<Reload> last_reload;
    Counts reloads;                                                  // By result.
    std::vector<std::pair<std::string_view, std::int64_t>> expiries; // By kind, in Unix seconds.
};

template <typename Reason>
Status::Counts counts_of(const CounterSet<Reason>& counters) {
    Status::Counts counts;
    counters.for_each(
        [&](Reason reason, std::uint64_t count) { counts.emplace_back(name_of(reason), count); });
    return counts;
}

/// The body of /api/status, and of the answer to a client's `status`.
std::string render_json(const Host& host, const Status& status);

/// What the dashboard shows. Unlike a status, it does not grow with the number of subscriptions.
struct Overview {
    Status status; // Only the uptime, the clients, the links and the slowest subscriptions.
    Health health;
    Topology topology;
};

/// One update of the dashboard.
std::string render_json(const Host& host, const Overview& overview);

/// The answer to a client's `reload`.
std::string render_json(const Status::Reload& reload);

/// The body of /metrics.
std::string render_metrics(const Host& host, const Status& status);

} // namespace trunkline::ctrl
