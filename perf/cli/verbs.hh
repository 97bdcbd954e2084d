#pragma once

#include "perf/bridge/bridge.hh"
#include "perf/bridge/client_pktgen.hh"
#include "perf/brokers/broker_load.hh"
#include "perf/micro/route_bench.hh"
#include "perf/rig/delay_line.hh"
#include "wire/topic.hh"

namespace trunkline::perf {

/// The command line of trunkline-perf, with its defaults. Each verb reads the part that it offers.
struct Flags {
    std::string transport = "dpdk";
    Plan plan{.sizes = {16 * kib}};
    std::uint16_t mtu = 1500;
    double seconds = 3;
    unsigned rounds = 5;
    std::string clients;
    std::vector<std::string> defines;
    Attachment attachment{.topic = std::string(wire::global_topic)};
    std::uint64_t frames = UINT64_MAX;
    RouteBenchOptions mesh;
    BrokerLoadOptions broker_load;
    WaveOptions waves;
    DelayLineOptions delay_line;
    std::string onward_transport = "uring";
    unsigned subscriptions = 10'000;
    unsigned patience_s = 30;
    double line_gbit_per_s = 10;
    std::string node;
    bool json = false;

    Duration duration() const { return std::chrono::duration_cast<Duration>(Seconds(seconds)); }
};

// Each runs one verb, prints its result, and returns the exit status.
int bridge_verb(const Flags& flags);
int ceiling_verb(const Flags& flags);
int machine_verb(const Flags& flags);
int selectors_verb(const Flags& flags);
int feed_verb(const Flags& flags);
int waves_verb(const Flags& flags);
int bare_relay_verb(const Flags& flags);
int delay_line_verb(const Flags& flags);
int routes_verb(const Flags& flags);
int pktgen_verb(const Flags& flags);
int sink_verb(const Flags& flags);
int calls_verb(const Flags& flags);
int broker_load_verb(const Flags& flags);

} // namespace trunkline::perf
