#pragma once

// What each verb of trunkline-perf does and prints. Each returns the exit status.

#include "perf/bridge/bridge.hh"
#include "perf/bridge/client_pktgen.hh"
#include "perf/brokers/broker_load.hh"
#include "perf/micro/route_bench.hh"

namespace trunkline::perf {

int bridge_verb(BridgeOptions options, bool as_json);
int ceiling_verb(const std::string& transport, Duration duration, bool has_socket_clients,
                 bool as_json);

struct FeedSearch {
    Duration trial;
    unsigned rounds;
    double line_gbit_per_s; // Where each search starts.
    std::vector<std::string> defines;
};
int feed_verb(const FeedSearch& search, bool as_json);

int routes_verb(const RouteBenchOptions& options, bool as_json);

int pktgen_verb(const Attachment& attachment, const Plan& plan, std::uint64_t frames_max);
int sink_verb(const Attachment& attachment, const Plan& plan, Duration patience);

int selectors_verb(const BridgeOptions& options, unsigned count, unsigned rounds, bool as_json);
int calls_verb(const std::string& socket_path, const std::string& node, Duration duration);

int broker_load_verb(const BrokerLoadOptions& options);

} // namespace trunkline::perf
