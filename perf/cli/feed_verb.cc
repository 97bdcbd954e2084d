#include "base/text/json.hh"
#include "perf/cli/result_json.hh"
#include "perf/cli/verbs.hh"
#include "perf/micro/feed_bench.hh"

#include <cstdio>

namespace trunkline::perf {
namespace {

/// The preamble and the gap between frames.
constexpr double line_overhead_bytes = 20;

struct Mix {
    std::string name;
    std::vector<std::size_t> frame_sizes;
    std::vector<double> packets_per_s; // Of each round.

    double line_bits_per_packet() const {
        const double bytes = std::accumulate(frame_sizes.begin(), frame_sizes.end(), 0.0);
        return 8 * (bytes / static_cast<double>(frame_sizes.size()) + line_overhead_bytes);
    }
};

void print_mixes(const std::vector<Mix>& mixes, bool as_json) {
    auto rows = Json::array();
    if (!as_json) {
        std::puts("frame  packets/s without loss  (lowest to highest)   Gbit/s on the line");
    }
    for (const Mix& mix : mixes) {
        const double rate = median(mix.packets_per_s);
        const double gbit_per_s = rate * mix.line_bits_per_packet() / 1e9;
        const auto [lowest, highest] = std::ranges::minmax(mix.packets_per_s);
        rows.push_back({{"size", mix.name},
                        {"packets_per_s", rate},
                        {"gbit_per_s", gbit_per_s},
                        {"runs_packets_per_s", mix.packets_per_s}});
        if (!as_json) {
            std::printf("%-5s  %22.0f  (%8.0f to %8.0f)  %18.2f\n", mix.name.c_str(), rate, lowest,
                        highest, gbit_per_s);
        }
    }
    if (as_json) {
        std::puts(Json{{"rows", rows}}.dump().c_str());
    }
}

} // namespace

int feed_verb(const Flags& flags) {
    std::vector<Mix> mixes{{"64", {64}}, {"IMIX", Plan::imix()}, {"1518", {1518}}};
    FeedBench bench(flags.defines);
    for (unsigned round = 1; round <= flags.rounds; ++round) {
        for (Mix& mix : mixes) {
            std::fprintf(stderr, "round %u, %s:", round, mix.name.c_str());
            const double line_rate = flags.line_gbit_per_s * 1e9 / mix.line_bits_per_packet();
            mix.packets_per_s.push_back(search_rate(line_rate, [&](double rate) {
                constexpr std::array words{"passed", "refused", "missing"};
                const FeedBench::Outcome outcome =
                    bench.trial(mix.frame_sizes, rate, flags.duration());
                std::fprintf(stderr, " %.0f %s,", rate,
                             words.at(static_cast<std::size_t>(outcome)));
                return outcome == FeedBench::Outcome::passed;
            }));
            std::fprintf(stderr, " so %.0f\n", mix.packets_per_s.back());
        }
    }
    print_mixes(mixes, flags.json);
    return 0;
}

} // namespace trunkline::perf
