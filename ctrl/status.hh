#pragma once

#include "dataplane/core/counters.hh"
#include "wire/time.hh"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace trunkline::ctrl {

struct Host;

/// A copy of what only the control core may look at, so that another thread can render it.
struct Status {
    struct Lane {
        unsigned index;
        std::string_view transport;
        unsigned worker;
    };
    struct Link {
        std::string peer;
        std::string_view state;
        std::string address;
        bool was_dialled = false;
        std::string transport_note;
        std::optional<Duration> round_trip;
        std::vector<Lane> lanes;
        unsigned lanes_wanted = 0;
        std::uint64_t bytes_sent = 0;
        std::uint64_t bytes_received = 0;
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
    };

    Duration uptime{};
    std::vector<unsigned> clients_by_worker;
    std::vector<Link> links;
    std::vector<Dial> dials;
    std::vector<Traffic> traffic;
    std::vector<Subscription> subscriptions;
};

/// The body of /api/status, and of the answer to a client's `status`.
std::string render_json(const Host& host, const Status& status);

/// The body of /metrics.
std::string render_metrics(const Host& host, const Status& status);

} // namespace trunkline::ctrl
