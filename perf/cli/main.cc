#include "base/os/standard_streams.hh"
#include "gateway/startup.hh"
#include "perf/cli/verbs.hh"
#include "wire/frame.hh"

#include <CLI/CLI.hpp>

namespace trunkline::perf {
namespace {

const std::map<std::string, int (*)(const Flags&)> verbs{
    {"bridge", bridge_verb},
    {"ceiling", ceiling_verb},
    {"selectors", selectors_verb},
    {"feed", feed_verb},
    {"waves", waves_verb},
    {"bare-relay", bare_relay_verb},
    {"delay-line", delay_line_verb},
    {"routes", routes_verb},
    {"pktgen", pktgen_verb},
    {"sink", sink_verb},
    {"calls", calls_verb},
    {"machine", machine_verb},
    {"broker-load", broker_load_verb},
};

void add_plan(CLI::App& verb, Plan& plan) {
    CLI::Option* size =
        verb.add_option("--size", plan.sizes, "Body bytes; a list with commas is used in turn");
    size->delimiter(',')->check(CLI::Range(body_bytes_min, wire::body_bytes_max));
    verb.add_flag_callback(
            "--imix", [&plan] { plan.sizes = Plan::imix(); }, "64, 594 and 1518 bytes, as 7:4:1")
        ->excludes(size);
    verb.add_option("--keys", plan.keys, "Shard keys, used in turn")
        ->check(CLI::Range(1U, keys_max));
    verb.add_flag_callback(
            "--keyless",
            [&plan] {
                plan.keys = 1;
                plan.is_keyless = true;
            },
            "Give frames no key, as a client does by default")
        ->excludes("--keys");
}

void add_rate(CLI::App& verb, double& frames_per_s) {
    verb.add_option("--rate", frames_per_s, "Frames per second; 0 is no limit")
        ->check(CLI::NonNegativeNumber);
}

void add_seconds(CLI::App& verb, double& seconds, const char* about) {
    verb.add_option("--seconds", seconds, about)->check(CLI::Range(0.1, 3600.0));
}

void add_measuring(CLI::App& verb, Flags& flags,
                   const char* about_seconds = "How long to measure, after a warm-up") {
    add_seconds(verb, flags.seconds, about_seconds);
    verb.add_flag("--json", flags.json, "Print one JSON object");
}

void add_client(CLI::App& verb, Flags& flags) {
    verb.add_option("--socket", flags.attachment.socket_path, "The gateway's local socket");
    verb.add_option("--topic", flags.attachment.topic, "The topic");
    add_plan(verb, flags.plan);
}

void add_transport(CLI::App& verb, const char* flag, std::string& transport) {
    verb.add_option(flag, transport)->check(CLI::IsMember({"dpdk", "uring"}));
}

void add_rounds(CLI::App& verb, Flags& flags) {
    verb.add_option("--rounds", flags.rounds)->check(CLI::Range(1, 100));
}

void add_bridges(CLI::App& app, Flags& flags) {
    CLI::App& bridge = *app.add_subcommand("bridge", "Pktgen through two gateways");
    add_measuring(bridge, flags);
    add_transport(bridge, "--transport", flags.transport);
    add_plan(bridge, flags.plan);
    add_rate(bridge, flags.plan.frames_per_s);
    bridge.add_option("--clients", flags.clients, "Run pktgen and its sink on the client library")
        ->check(CLI::IsMember({"shm", "socket"}));
    bridge.add_option("-D", flags.defines, "key=value, for both gateways");

    CLI::App& ceiling = *app.add_subcommand(
        "ceiling", "Sealed packets on memif (dpdk), or TLS on loopback (uring)");
    add_measuring(ceiling, flags);
    add_transport(ceiling, "--transport", flags.transport);
    ceiling.add_option("--mtu", flags.mtu, "On memif")->check(CLI::Range(1280, 9000));
    ceiling.add_option("--clients", flags.clients, "Add a process and a local socket at each end")
        ->check(CLI::IsMember({"socket"}));

    app.add_subcommand("machine", "The cipher in use, and the delay between the two cores");

    CLI::App& selectors =
        *app.add_subcommand("selectors", "64-byte frames to one subscription and to many, in turn");
    add_measuring(selectors, flags);
    add_transport(selectors, "--transport", flags.transport);
    add_rounds(selectors, flags);
    selectors.add_option("--subscriptions", flags.subscriptions, "How many; one matches")
        ->check(CLI::Range(2, 16'000));
}

void add_feed(CLI::App& app, Flags& flags) {
    CLI::App& verb =
        *app.add_subcommand("feed", "The zero-loss rate of a UDP feed, by RFC 2544's search");
    add_measuring(verb, flags, "How long each trial lasts");
    add_rounds(verb, flags);
    verb.add_option("--line-rate", flags.line_gbit_per_s, "Gbit/s at which each search starts")
        ->check(CLI::Range(0.001, 400.0));
    verb.add_option("-D", flags.defines, "key=value, for both gateways");
}

void add_parts_of_benchmarks(CLI::App& app, Flags& flags) {
    CLI::App& waves = *app.add_subcommand("waves", "Publish and check in lock step");
    add_client(waves, flags);
    waves.add_option("--sink", flags.waves.sink_paths, "A subscribers' gateway")->required();
    waves.add_option("--subscribers", flags.waves.subscribers, "At each sink")
        ->check(CLI::Range(1, 65535));
    waves.add_option("--frames", flags.waves.frames, "In each wave")->check(CLI::PositiveNumber);
    add_seconds(waves, flags.seconds, "For how long");

    CLI::App& relay = *app.add_subcommand("bare-relay", "CPU time to decrypt and encrypt again");
    add_transport(relay, "--in", flags.transport);
    add_transport(relay, "--out", flags.onward_transport);
    add_seconds(relay, flags.seconds, "For how long");

    DelayLineOptions& options = flags.delay_line;
    CLI::App& line = *app.add_subcommand("delay-line", "Join two interfaces, with delay and loss");
    line.add_option("INTERFACES", options.interfaces)->required();
    line.add_option("--delay", options.delay_ms, "ms, each way")->check(CLI::Range(0.0, 1000.0));
    line.add_option("--loss", options.loss, "The share of packets")->check(CLI::Range(0.0, 1.0));
    line.add_option("--seed", options.seed);
}

void add_routes(CLI::App& app, Flags& flags) {
    CLI::App& verb = *app.add_subcommand("routes", "Recompute routes after an advertisement");
    verb.add_option("--nodes", flags.mesh.nodes, "Gateways in the random mesh")
        ->check(CLI::Range(2, 100'000));
    verb.add_option("--degree", flags.mesh.degree, "Links per gateway, on average")
        ->check(CLI::Range(2, 100));
    verb.add_flag("--json", flags.json, "Print one JSON object");
}

void add_clients(CLI::App& app, Flags& flags) {
    CLI::App& pktgen =
        *app.add_subcommand("pktgen", "Publish numbered frames until a signal or --frames");
    add_client(pktgen, flags);
    add_rate(pktgen, flags.plan.frames_per_s);
    pktgen.add_option("--frames", flags.frames, "How many to publish");

    CLI::App& sink =
        *app.add_subcommand("sink", "Check pktgen's frames; give it the same sizes and keys");
    add_client(sink, flags);
    sink.add_option("--patience", flags.patience_s,
                    "Seconds without a frame after which to give up");

    CLI::App& calls =
        *app.add_subcommand("calls", "Time calls to a `trunkline serve`, 10 ms apart");
    calls.add_option("NODE", flags.node, "The agent")->required();
    calls.add_option("--socket", flags.attachment.socket_path, "The gateway's local socket");
    add_seconds(calls, flags.seconds, "For how long");
}

void add_broker_load(CLI::App& app, Flags& flags) {
    BrokerLoadOptions& load = flags.broker_load;
    CLI::App& verb = *app.add_subcommand("broker-load",
                                         "Publish at one server on loopback, and check at another");
    verb.add_option("--protocol", load.protocol, "A tunnel must lead to the subscriber's port")
        ->check(CLI::IsMember({"stomp", "stomp-queue", "nats", "tunnel"}));
    verb.add_option("--publish-port", load.publish_port)->required();
    verb.add_option("--subscribe-port", load.subscribe_port)->required();
    verb.add_option("--size", load.body_bytes, "Body bytes")
        ->check(CLI::Range(body_bytes_min, wire::body_bytes_max));
    verb.add_option("--window", load.window_bytes, "Bytes in flight; a frame counts 256 or more");
    add_rate(verb, load.frames_per_s);
    verb.add_option("--server", load.servers, "A process whose CPU time counts too")
        ->check(CLI::PositiveNumber);
    verb.add_option("--warm-up", load.warm_up_s, "Seconds")->check(CLI::Range(0.0, 3600.0));
    add_seconds(verb, load.seconds, "How long to measure");
}

} // namespace
} // namespace trunkline::perf

int main(int argc, char** argv) try {
    using namespace trunkline::perf;
    trunkline::reserve_standard_streams();
    trunkline::gateway::prepare_process();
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
    return verbs.at(app.get_subcommands().front()->get_name())(flags);
} catch (const std::exception& error) {
    std::cerr << "trunkline-perf: " << error.what() << '\n';
    return 1;
}
