#include "ctrl/startup.hh"
#include "perf/verbs.hh"
#include "wire/frame.hh"
#include "wire/topic.hh"

#include <CLI/CLI.hpp>

namespace {

using namespace trunkline;

struct Flags {
    std::string transport = "dpdk";
    perf::Plan plan{.sizes = {16 * kib}};
    std::vector<std::size_t> compared_sizes{64, kib, 16 * kib, 256 * kib};
    double seconds = 3;
    unsigned rounds = 5;
    std::string clients;
    std::vector<std::string> defines;
    perf::Attachment attachment{.topic = std::string(wire::global_topic)};
    std::uint64_t frames = UINT64_MAX;
    perf::RouteBenchOptions mesh;
    bool json = false;

    Duration duration() const {
        return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
    }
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

CLI::App& add_routes(CLI::App& app, Flags& flags) {
    CLI::App& verb = *app.add_subcommand("routes", "Recompute routes after an advertisement");
    verb.add_option("--nodes", flags.mesh.nodes, "Gateways in the random mesh")
        ->check(CLI::Range(2, 100'000));
    verb.add_option("--degree", flags.mesh.degree, "Links per gateway, on average")
        ->check(CLI::Range(2, 100));
    verb.add_flag("--json", flags.json, "Print one JSON object");
    return verb;
}

} // namespace

int main(int argc, char** argv) try {
    ctrl::prepare_process();
    Flags flags;
    CLI::App app("Measures Trunkline.", "trunkline-perf");
    app.require_subcommand(1);
    app.option_defaults()->always_capture_default();

    CLI::App& bridge = add_run(app, "bridge", "Pktgen through two gateways", flags);
    CLI::App& ceiling =
        add_run(app, "ceiling", "Bare TLS on memif (dpdk) or loopback TCP (uring)", flags);
    for (CLI::App* verb : {&bridge, &ceiling}) {
        verb->add_option("--transport", flags.transport)->check(CLI::IsMember({"dpdk", "uring"}));
    }
    add_plan(bridge, flags.plan);
    add_rate(bridge, flags.plan);
    bridge.add_option("--clients", flags.clients, "Run pktgen and its sink on the client library")
        ->check(CLI::IsMember({"socket"}));
    bridge.add_option("-D", flags.defines, "key=value, for both gateways");

    CLI::App& compare = add_run(app, "compare", "Both bridges and their ceilings, in turn", flags);
    add_sizes(compare, flags.compared_sizes);
    compare.add_option("--rounds", flags.rounds)->check(CLI::Range(1, 100));

    CLI::App& routes = add_routes(app, flags);
    CLI::App& pktgen =
        add_client(app, "pktgen", "Publish numbered frames until a signal or --frames", flags);
    add_rate(pktgen, flags.plan);
    pktgen.add_option("--frames", flags.frames, "How many to publish");
    CLI::App& sink =
        add_client(app, "sink", "Check pktgen's frames; give it the same sizes and keys", flags);
    unsigned patience_s = 30;
    sink.add_option("--patience", patience_s, "Seconds without a frame after which to give up");

    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : 2;
    }
    if (bridge) {
        return perf::bridge_verb(
            {flags.transport, flags.plan, flags.duration(), !flags.clients.empty(), flags.defines},
            flags.json);
    }
    if (ceiling) {
        return perf::ceiling_verb(flags.transport, flags.duration(), flags.json);
    }
    if (compare) {
        return perf::compare_verb(flags.compared_sizes, flags.duration(), flags.rounds, flags.json);
    }
    if (routes) {
        return perf::routes_verb(flags.mesh, flags.json);
    }
    return pktgen ? perf::pktgen_verb(flags.attachment, flags.plan, flags.frames)
                  : perf::sink_verb(flags.attachment, flags.plan, std::chrono::seconds(patience_s));
} catch (const std::exception& error) {
    std::cerr << "trunkline-perf: " << error.what() << '\n';
    return 1;
}
