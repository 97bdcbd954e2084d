#include "gateway/startup.hh"
#include "perf/bridge/waves.hh"
#include "perf/cli/verbs.hh"
#include "perf/rig/delay_line.hh"
#include "wire/frame.hh"
#include "wire/topic.hh"

#include <CLI/CLI.hpp>

namespace {

using namespace trunkline;

struct Flags {
    std::string transport = "dpdk";
    perf::Plan plan{.sizes = {16 * kib}};
    double seconds = 3;
    unsigned rounds = 5;
    std::string clients;
    std::vector<std::string> defines;
    perf::Attachment attachment{.topic = std::string(wire::global_topic)};
    std::uint64_t frames = UINT64_MAX;
    perf::RouteBenchOptions mesh;
    perf::BrokerLoadOptions broker_load;
    perf::WaveOptions waves;
    perf::DelayLineOptions delay_line;
    std::string onward_transport = "uring";
    unsigned subscriptions = 10'000;
    unsigned patience_s = 30;
    double line_gbit_per_s = 10;
    std::string node;
    bool json = false;
    int exit_status = 0;

    Duration duration() const { return std::chrono::duration_cast<Duration>(Seconds(seconds)); }
};

CLI::Option* add_sizes(CLI::App& verb, std::vector<std::size_t>& sizes) {
    return verb.add_option("--size", sizes, "Body bytes; a list with commas is used in turn")
        ->delimiter(',')
        ->check(CLI::Range(perf::body_bytes_min, wire::body_bytes_max));
}

void add_plan(CLI::App& verb, perf::Plan& plan) {
    CLI::Option* size = add_sizes(verb, plan.sizes);
    verb.add_flag_callback(
            "--imix", [&plan] { plan.sizes = perf::Plan::imix(); },
            "64, 594 and 1518 bytes, as 7:4:1")
        ->excludes(size);
    verb.add_option("--keys", plan.keys, "Shard keys, used in turn")
        ->check(CLI::Range(1U, perf::keys_max));
}

void add_rate(CLI::App& verb, perf::Plan& plan) {
    verb.add_option("--rate", plan.frames_per_s, "Frames per second; 0 is no limit")
        ->check(CLI::NonNegativeNumber);
}

CLI::App& add_run(CLI::App& app, const char* name, const char* about, Flags& flags) {
    CLI::App& verb = *app.add_subcommand(name, about);
    verb.add_option("--seconds", flags.seconds, "How long to measure, after a warm-up")
        ->check(CLI::Range(0.1, 3600.0));
    verb.add_flag("--json", flags.json, "Print one JSON object");
    return verb;
}

CLI::App& add_client(CLI::App& app, const char* name, const char* about, Flags& flags) {
    CLI::App& verb = *app.add_subcommand(name, about);
    verb.add_option("--socket", flags.attachment.socket_path, "The gateway's local socket");
    verb.add_option("--topic", flags.attachment.topic, "The topic");
    add_plan(verb, flags.plan);
    return verb;
}

void add_transport(CLI::App& verb, Flags& flags) {
    verb.add_option("--transport", flags.transport)->check(CLI::IsMember({"dpdk", "uring"}));
}

void add_rounds(CLI::App& verb, Flags& flags) {
    verb.add_option("--rounds", flags.rounds)->check(CLI::Range(1, 100));
}

void add_bridges(CLI::App& app, Flags& flags) {
    CLI::App& bridge = add_run(app, "bridge", "Pktgen through two gateways", flags);
    add_transport(bridge, flags);
    add_plan(bridge, flags.plan);
    add_rate(bridge, flags.plan);
    bridge.add_option("--clients", flags.clients, "Run pktgen and its sink on the client library")
        ->check(CLI::IsMember({"shm", "socket"}));
    bridge.add_option("-D", flags.defines, "key=value, for both gateways");
    bridge.callback([&flags] {
        flags.exit_status = perf::bridge_verb(
            {flags.transport, flags.plan, flags.duration(), flags.clients, flags.defines},
            flags.json);
    });

    CLI::App& ceiling =
        add_run(app, "ceiling", "Bare TLS on memif (dpdk) or loopback TCP (uring)", flags);
    add_transport(ceiling, flags);
    ceiling.add_option("--clients", flags.clients, "Add a process and a local socket at each end")
        ->check(CLI::IsMember({"socket"}));
    ceiling.callback([&flags] {
        flags.exit_status = perf::ceiling_verb(flags.transport, flags.duration(),
                                               flags.clients == "socket", flags.json);
    });

    CLI::App& selectors =
        add_run(app, "selectors", "64-byte frames to one subscription and to many, in turn", flags);
    add_transport(selectors, flags);
    add_rounds(selectors, flags);
    selectors.add_option("--subscriptions", flags.subscriptions, "How many; one matches")
        ->check(CLI::Range(2, 16'000));
    selectors.callback([&flags] {
        flags.exit_status =
            perf::selectors_verb({flags.transport, {.sizes = {64}}, flags.duration()},
                                 flags.subscriptions, flags.rounds, flags.json);
    });
}

void add_feed(CLI::App& app, Flags& flags) {
    CLI::App& verb =
        add_run(app, "feed", "The zero-loss rate of a UDP feed, by RFC 2544's search", flags);
    verb.get_option("--seconds")->description("How long each trial lasts");
    add_rounds(verb, flags);
    verb.add_option("--line-rate", flags.line_gbit_per_s, "Gbit/s at which each search starts")
        ->check(CLI::Range(0.001, 400.0));
    verb.add_option("-D", flags.defines, "key=value, for both gateways");
    verb.callback([&flags] {
        flags.exit_status = perf::feed_verb(
            {flags.duration(), flags.rounds, flags.line_gbit_per_s, flags.defines}, flags.json);
    });
}

void add_parts_of_benchmarks(CLI::App& app, Flags& flags) {
    CLI::App& waves = add_client(app, "waves", "Publish and check in lock step", flags);
    waves.add_option("--sink", flags.waves.sink_paths, "A subscribers' gateway")->required();
    waves.add_option("--subscribers", flags.waves.subscribers, "At each sink")
        ->check(CLI::Range(1, 65535));
    waves.add_option("--frames", flags.waves.frames, "In each wave")->check(CLI::PositiveNumber);
    waves.add_option("--seconds", flags.seconds, "For how long")->check(CLI::Range(0.1, 3600.0));
    waves.callback(
        [&flags] { perf::run_waves(flags.attachment, flags.plan, flags.waves, flags.duration()); });

    CLI::App& relay = *app.add_subcommand("bare-relay", "CPU time to decrypt and encrypt again");
    relay.add_option("--in", flags.transport)->check(CLI::IsMember({"dpdk", "uring"}));
    relay.add_option("--out", flags.onward_transport)->check(CLI::IsMember({"dpdk", "uring"}));
    relay.add_option("--seconds", flags.seconds, "For how long")->check(CLI::Range(0.1, 3600.0));
    relay.callback([&flags] {
        perf::run_bare_relay(flags.transport, flags.onward_transport, flags.duration());
    });

    perf::DelayLineOptions& options = flags.delay_line;
    CLI::App& line = *app.add_subcommand("delay-line", "Join two interfaces, with delay and loss");
    line.add_option("INTERFACES", options.interfaces)->required();
    line.add_option("--delay", options.delay_ms, "ms, each way")->check(CLI::Range(0.0, 1000.0));
    line.add_option("--loss", options.loss, "The share of packets")->check(CLI::Range(0.0, 1.0));
    line.add_option("--seed", options.seed);
    line.callback([&options] { perf::run_delay_line(options); });
}

void add_routes(CLI::App& app, Flags& flags) {
    CLI::App& verb = *app.add_subcommand("routes", "Recompute routes after an advertisement");
    verb.add_option("--nodes", flags.mesh.nodes, "Gateways in the random mesh")
        ->check(CLI::Range(2, 100'000));
    verb.add_option("--degree", flags.mesh.degree, "Links per gateway, on average")
        ->check(CLI::Range(2, 100));
    verb.add_flag("--json", flags.json, "Print one JSON object");
    verb.callback([&flags] { flags.exit_status = perf::routes_verb(flags.mesh, flags.json); });
}

void add_clients(CLI::App& app, Flags& flags) {
    CLI::App& pktgen =
        add_client(app, "pktgen", "Publish numbered frames until a signal or --frames", flags);
    add_rate(pktgen, flags.plan);
    pktgen.add_option("--frames", flags.frames, "How many to publish");
    pktgen.callback([&flags] {
        flags.exit_status = perf::pktgen_verb(flags.attachment, flags.plan, flags.frames);
    });

    CLI::App& sink =
        add_client(app, "sink", "Check pktgen's frames; give it the same sizes and keys", flags);
    sink.add_option("--patience", flags.patience_s,
                    "Seconds without a frame after which to give up");
    sink.callback([&flags] {
        flags.exit_status =
            perf::sink_verb(flags.attachment, flags.plan, std::chrono::seconds(flags.patience_s));
    });

    CLI::App& calls =
        *app.add_subcommand("calls", "Time calls to a `trunkline serve`, 10 ms apart");
    calls.add_option("NODE", flags.node, "The agent")->required();
    calls.add_option("--socket", flags.attachment.socket_path, "The gateway's local socket");
    calls.add_option("--seconds", flags.seconds, "For how long")->check(CLI::Range(0.1, 3600.0));
    calls.callback([&flags] {
        flags.exit_status =
            perf::calls_verb(flags.attachment.socket_path, flags.node, flags.duration());
    });
}

void add_broker_load(CLI::App& app, Flags& flags) {
    perf::BrokerLoadOptions& load = flags.broker_load;
    CLI::App& verb = *app.add_subcommand("broker-load",
                                         "Publish at one server on loopback, and check at another");
    verb.add_option("--protocol", load.protocol, "A tunnel must lead to the subscriber's port")
        ->check(CLI::IsMember({"stomp", "nats", "tunnel"}));
    verb.add_option("--publish-port", load.publish_port)->required();
    verb.add_option("--subscribe-port", load.subscribe_port)->required();
    verb.add_option("--size", load.body_bytes, "Body bytes")
        ->check(CLI::Range(perf::body_bytes_min, wire::body_bytes_max));
    verb.add_option("--window", load.window_bytes, "Bytes in flight; a frame counts 256 or more");
    verb.add_option("--rate", load.frames_per_s, "Frames per second; 0 is no limit")
        ->check(CLI::NonNegativeNumber);
    verb.add_option("--server", load.servers, "A process whose CPU time counts too")
        ->check(CLI::PositiveNumber);
    verb.add_option("--warm-up", load.warm_up_s, "Seconds")->check(CLI::Range(0.0, 3600.0));
    verb.add_option("--seconds", load.seconds, "How long to measure")
        ->check(CLI::Range(0.1, 3600.0));
    verb.callback([&flags] { flags.exit_status = perf::broker_load_verb(flags.broker_load); });
}

} // namespace

int main(int argc, char** argv) try {
    gateway::prepare_process();
    Flags flags;
    CLI::App app("Measures Trunkline.", "trunkline-perf");
    app.require_subcommand(1);
    app.option_defaults()->always_capture_default();
    add_bridges(app, flags);
    add_feed(app, flags);
    add_parts_of_benchmarks(app, flags);
    add_routes(app, flags);
    add_clients(app, flags);
    add_broker_load(app, flags);
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : 2;
    }
    return flags.exit_status;
} catch (const std::exception& error) {
    std::cerr << "trunkline-perf: " << error.what() << '\n';
    return 1;
}
