#include "base/text/json.hh"
#include "perf/cli/result_json.hh"
#include "perf/cli/verbs.hh"

#include <trunkline/client.hh>

#include <cstdio>
#include <thread>

namespace trunkline::perf {
namespace {

/// Of these, number 10,000 alone matches the frames.
BridgeOptions with_selectors(const Flags& flags, std::string_view kind, unsigned count) {
    const auto selector = [kind](unsigned index) {
        if (kind == "range") { // On both sides of the one that matches.
            const std::string low =
                std::to_string(index % 2 == 0 ? 10'000 + index : 10'000 - std::int64_t{index});
            return "price >= " + low + " AND price < " + low + ".9";
        }
        const std::string number = std::to_string(10'000 + index);
        return kind == "like" ? "s LIKE '%-" + number + "-%'" : "s = 'sensor-" + number + "-west'";
    };
    BridgeOptions options{flags.transport,
                          kind == "range" ? Plan{.sizes = {64}, .price = 10'000.5}
                                          : Plan{.sizes = {64}, .subject = "sensor-10000-west"},
                          flags.duration()};
    options.selectors.clear();
    for (unsigned index = 0; index < count; ++index) {
        options.selectors.push_back(selector(index));
    }
    options.late_selector = count > 1 ? selector(count) : "";
    return options;
}

} // namespace

int selectors_verb(const Flags& flags) {
    const unsigned count = flags.subscriptions;
    Json report;
    bool is_clean = true;
    for (const char* kind : {"equality", "like", "range"}) {
        std::map<std::string, std::vector<double>> runs;
        for (unsigned round = 0; round < flags.rounds; ++round) {
            const BridgeResult one = run_bridge(with_selectors(flags, kind, 1));
            const BridgeResult many = run_bridge(with_selectors(flags, kind, count));
            is_clean &= one.is_clean() && many.is_clean();
            runs["one_frames_per_s"].push_back(one.rate.frames_per_s);
            runs["many_frames_per_s"].push_back(many.rate.frames_per_s);
            runs["ratio"].push_back(many.rate.frames_per_s / one.rate.frames_per_s);
            runs["pause_before_ms"].push_back(many.pause_before_ms);
            runs["pause_after_ms"].push_back(many.pause_after_ms);
        }

        for (const auto& [name, values] : runs) {
            report[kind][name] = median(values);
        }
        if (!flags.json) {
            std::printf(
                "%s: %.0f frames/s with one subscription, %.0f with %u (%.0f%%); the longest "
                "pause was %.1f ms before one more was added, and %.1f ms after\n",
                kind, median(runs["one_frames_per_s"]), median(runs["many_frames_per_s"]), count,
                100 * median(runs["ratio"]), median(runs["pause_before_ms"]),
                median(runs["pause_after_ms"]));
        }
    }
    report["clean"] = is_clean;
    std::puts(flags.json ? report.dump().c_str()
              : is_clean ? "Every frame arrived once."
                         : "FAULTS in the frames.");
    return is_clean ? 0 : 1;
}

int calls_verb(const Flags& flags) {
    const std::string& node = flags.node;
    constexpr Duration pause = std::chrono::milliseconds(10);
    client::Client gateway({.socket_path = flags.attachment.socket_path});
    const std::string payload(64, 'x');
    gateway.call(node, "echo", payload); // It opens the connection, and finds the agent.
    std::vector<double> round_trips_ms;
    for (const Time end = Clock::now() + flags.duration(); Clock::now() < end;
         std::this_thread::sleep_for(pause)) {
        const Time began = Clock::now();
        if (gateway.call(node, "echo", payload) != payload) {
            throw std::runtime_error(node + " did not echo the payload");
        }
        round_trips_ms.push_back(in_ms(Clock::now() - began));
    }
    std::puts(Json{{"round_trips_ms", round_trips_ms}}.dump().c_str());
    return 0;
}

} // namespace trunkline::perf
