#include "perf/cli/verbs.hh"

#include "cipher/aead.hh"
#include "perf/cli/result_json.hh"
#include "perf/micro/core_delay.hh"

#include <csignal>
#include <cstdio>
#include <numeric>
#include <thread>

namespace trunkline::perf {
namespace {

void print(const Json& json) {
    std::puts(json.dump().c_str());
}

} // namespace

int bridge_verb(const Flags& flags) {
    BridgeOptions options{flags.transport, flags.plan, flags.duration(), flags.clients,
                          flags.defines};
    if (!flags.json) {
        options.on_second = [](Rate rate) {
            std::printf("  %7.0f MB/s  %10.0f frames/s\n", rate.mb_per_s, rate.frames_per_s);
            std::fflush(stdout);
        };
    }
    const BridgeResult result = run_bridge(options);
    const std::vector<std::size_t>& sizes = options.plan.sizes;
    if (flags.json) {
        Json json{{"transport", options.transport},
                  {"size", std::reduce(sizes.begin(), sizes.end()) / sizes.size()}};
        json.update(figures_of(result));
        print(json);
    } else {
        std::printf(
            "%s: %.0f MB/s, %.0f frames/s; %zu lost, %zu duplicated, %zu reordered, %zu corrupt\n",
            options.transport.c_str(), result.rate.mb_per_s, result.rate.frames_per_s,
            result.lost(), result.tally.duplicated, result.tally.reordered, result.tally.corrupt);
        if (result.latency) {
            std::printf("one way: p50 %.3f ms, p99 %.3f ms\n", in_ms(result.latency->p50),
                        in_ms(result.latency->p99));
        }
    }
    return result.is_clean() ? 0 : 1;
}

int ceiling_verb(const Flags& flags) {
    const Rate rate =
        run_ceiling(flags.transport, flags.mtu, flags.duration(), flags.clients == "socket");
    if (flags.json) {
        print({{"transport", flags.transport},
               {"mb_per_s", rate.mb_per_s},
               {"cpu_s_per_gb", rate.cpu_s_per_gb}});
    } else {
        std::printf("%s ceiling: %.0f MB/s\n", flags.transport.c_str(), rate.mb_per_s);
    }
    return 0;
}

int machine_verb(const Flags& /*flags*/) {
    print({{"cipher", cipher::engine_name()}, {"core_delay_ns", core_delay_ns()}});
    return 0;
}

int waves_verb(const Flags& flags) {
    run_waves(flags.attachment, flags.plan, flags.waves, flags.duration());
    return 0;
}

int bare_relay_verb(const Flags& flags) {
    run_bare_relay(flags.transport, flags.onward_transport, flags.duration());
    return 0;
}

int delay_line_verb(const Flags& flags) {
    run_delay_line(flags.delay_line);
}

int routes_verb(const Flags& flags) {
    const RouteBenchResult result = run_route_bench(flags.mesh);
    if (flags.json) {
        print({{"nodes", flags.mesh.nodes},
               {"links", result.links},
               {"updates", result.updates},
               {"rerouted", result.rerouted},
               {"median_us", result.median_us},
               {"p99_us", result.p99_us}});
    } else {
        std::printf(
            "%u nodes, %zu links: median %.1f us, p99 %.1f us; %zu of %zu updates moved a path\n",
            flags.mesh.nodes, result.links, result.median_us, result.p99_us, result.rerouted,
            result.updates);
    }
    return 0;
}

int pktgen_verb(const Flags& flags) {
    static Board board;
    // A thread of its own takes the signal, so that it interrupts neither a publish nor the flush.
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::thread([signals] {
        int signal = 0;
        ::sigwait(&signals, &signal);
        board.should_stop = true;
        ::sigwait(&signals, &signal);
        std::_Exit(1);
    }).detach();
    run_client_source(flags.attachment, flags.plan, flags.frames, board);
    print({{"frames_sent", board.frames_sent.get()}});
    return 0;
}

int sink_verb(const Flags& flags) {
    Board board;
    run_client_sink(flags.attachment, flags.plan, std::chrono::seconds(flags.patience_s), board,
                    [] { std::fputs("subscribed\n", stderr); });
    const BridgeResult result{{}, board.tally(), board.frames_sent.get()};
    Json json = faults_of(result);
    json["longest_pause_ms"] = board.longest_pause_us.get() / 1000;
    json["complete"] = board.is_flushed.load();
    print(json);
    return result.is_clean() && board.is_flushed ? 0 : 1;
}

int broker_load_verb(const Flags& flags) {
    const BridgeResult result = run_broker_load(flags.broker_load);
    print(figures_of(result));
    return result.is_clean() ? 0 : 1;
}

} // namespace trunkline::perf
