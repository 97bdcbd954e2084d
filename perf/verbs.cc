#include "perf/verbs.hh"

#include "perf/statistics.hh"

#include <nlohmann/json.hpp>

#include <csignal>
#include <cstdio>
#include <numeric>
#include <thread>

namespace trunkline::perf {
namespace {

using Json = nlohmann::ordered_json;

void print(const Json& json) {
    std::puts(json.dump().c_str());
}

Json faults_of(const BridgeResult& result) {
    return {{"lost", result.lost()},
            {"duplicated", result.tally.duplicated},
            {"reordered", result.tally.reordered},
            {"corrupt", result.tally.corrupt},
            {"gaps", result.tally.gaps},
            {"frames_sent", result.frames_sent},
            {"frames_received", result.tally.frames}};
}

struct Row {
    std::string transport;
    std::size_t size; // 0 for the ceiling.
    std::vector<double> mb_per_s;
    std::vector<double> ratios; // To the ceiling of the same round.
};

void print_rows(const std::vector<Row>& rows, bool is_clean, bool as_json) {
    Json list = Json::array();
    if (!as_json) {
        std::puts("transport  frame bytes    MB/s  (lowest to highest)     frames/s  of ceiling");
    }
    for (const Row& row : rows) {
        const double rate = median(row.mb_per_s);
        const auto [lowest, highest] = std::ranges::minmax(row.mb_per_s);
        list.push_back({{"transport", row.transport},
                        {"size", row.size > 0 ? Json(row.size) : Json("ceiling")},
                        {"mb_per_s", rate},
                        {"runs_mb_per_s", row.mb_per_s},
                        {"of_ceiling", median(row.ratios)}});
        if (!as_json && row.size == 0) {
            std::printf("%-9s  %11s  %6.0f  (%6.0f to %7.0f)\n", row.transport.c_str(), "ceiling",
                        rate, lowest, highest);
        } else if (!as_json) {
            std::printf("%-9s  %11zu  %6.0f  (%6.0f to %7.0f)  %11.0f  %9.0f%%\n",
                        row.transport.c_str(), row.size, rate, lowest, highest,
                        rate * 1e6 / static_cast<double>(row.size), 100 * median(row.ratios));
        }
    }
    if (as_json) {
        print({{"rows", list}, {"clean", is_clean}});
    } else {
        std::puts(is_clean ? "Nothing was lost, duplicated, reordered or corrupt."
                           : "FAULTS: see above.");
    }
}

} // namespace

int bridge_verb(BridgeOptions options, bool as_json) {
    if (!as_json) {
        options.on_second = [](Rate rate) {
            std::printf("  %7.0f MB/s  %10.0f frames/s\n", rate.mb_per_s, rate.frames_per_s);
            std::fflush(stdout);
        };
    }
    const BridgeResult result = run_bridge(options);
    const std::vector<std::size_t>& sizes = options.plan.sizes;
    if (as_json) {
        Json json{{"transport", options.transport},
                  {"size", std::reduce(sizes.begin(), sizes.end()) / sizes.size()},
                  {"frames_per_s", result.rate.frames_per_s},
                  {"mb_per_s", result.rate.mb_per_s}};
        json.update(faults_of(result));
        print(json);
    } else {
        std::printf(
            "%s: %.0f MB/s, %.0f frames/s; %zu lost, %zu duplicated, %zu reordered, %zu corrupt\n",
            options.transport.c_str(), result.rate.mb_per_s, result.rate.frames_per_s,
            result.lost(), result.tally.duplicated, result.tally.reordered, result.tally.corrupt);
    }
    return result.is_clean() ? 0 : 1;
}

int ceiling_verb(const std::string& transport, Duration duration, bool as_json) {
    const Rate rate = run_ceiling(transport, duration);
    if (as_json) {
        print({{"transport", transport}, {"mb_per_s", rate.mb_per_s}});
    } else {
        std::printf("%s ceiling: %.0f MB/s\n", transport.c_str(), rate.mb_per_s);
    }
    return 0;
}

int compare_verb(const std::vector<std::size_t>& sizes, Duration duration, unsigned rounds,
                 bool as_json) {
    std::vector<Row> rows;
    for (const char* transport : {"dpdk", "uring"}) {
        rows.push_back({transport, 0});
        for (const std::size_t size : sizes) {
            rows.push_back({transport, size});
        }
    }
    bool is_clean = true;
    for (unsigned round = 1; round <= rounds; ++round) {
        std::fprintf(stderr, "round %u of %u\n", round, rounds);
        double ceiling = 0;
        for (Row& row : rows) {
            if (row.size == 0) {
                ceiling = run_ceiling(row.transport, duration).mb_per_s;
                row.mb_per_s.push_back(ceiling);
            } else {
                const BridgeResult result =
                    run_bridge({row.transport, {.sizes = {row.size}}, duration});
                row.mb_per_s.push_back(result.rate.mb_per_s);
                if (!result.is_clean()) {
                    is_clean = false;
                    std::fprintf(stderr, "%s, %zu bytes: %s\n", row.transport.c_str(), row.size,
                                 faults_of(result).dump().c_str());
                }
            }
            row.ratios.push_back(row.mb_per_s.back() / ceiling);
        }
    }
    print_rows(rows, is_clean, as_json);
    return is_clean ? 0 : 1;
}

int routes_verb(const RouteBenchOptions& options, bool as_json) {
    const RouteBenchResult result = run_route_bench(options);
    if (as_json) {
        print({{"nodes", options.nodes},
               {"links", result.links},
               {"updates", result.updates},
               {"rerouted", result.rerouted},
               {"median_us", result.median_us},
               {"p99_us", result.p99_us}});
    } else {
        std::printf(
            "%u nodes, %zu links: median %.1f us, p99 %.1f us; %zu of %zu updates moved a path\n",
            options.nodes, result.links, result.median_us, result.p99_us, result.rerouted,
            result.updates);
    }
    return 0;
}

int pktgen_verb(const Attachment& attachment, const Plan& plan, std::uint64_t frames_max) {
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
    run_client_source(attachment, plan, frames_max, board);
    print({{"frames_sent", board.frames_sent.get()}});
    return 0;
}

int sink_verb(const Attachment& attachment, const Plan& plan, Duration patience) {
    Board board;
    run_client_sink(attachment, plan, patience, board, [] { std::fputs("subscribed\n", stderr); });
    const BridgeResult result{{}, board.tally(), board.frames_sent.get()};
    Json json = faults_of(result);
    json["longest_pause_ms"] = board.longest_pause_us.get() / 1000;
    json["complete"] = board.is_flushed.load();
    print(json);
    return result.is_clean() && board.is_flushed ? 0 : 1;
}

int broker_load_verb(const BrokerLoadOptions& options) {
    const BridgeResult result = run_broker_load(options);
    Json json = faults_of(result);
    json["frames_per_s"] = result.rate.frames_per_s;
    print(json);
    return result.is_clean() ? 0 : 1;
}

} // namespace trunkline::perf
