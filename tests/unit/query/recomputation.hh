#pragma once

// What a query should give, worked out the slow way: from the whole input, afresh for each result,
// with the textbook formulas in long double. It shares no code with the product.

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace trunkline::gateway::query::test {

struct Reading {
    std::int64_t at_ms;
    std::string room;
    std::int64_t floor;
    std::int64_t n;
    std::optional<double> value;
};
using Readings = std::vector<Reading>;

/// Bursts, silences and nulls. The times are multiples of 10 ms, so many fall on a window's edge.
inline Readings seeded_readings(unsigned seed, std::size_t count) {
    std::mt19937 random(seed);
    const auto below = [&](unsigned limit) { return static_cast<std::int64_t>(random() % limit); };
    Readings readings;
    for (std::int64_t now = 10 * below(100); readings.size() < count;) {
        now += 10 * (below(80) == 0 ? below(400) : below(4));
        readings.push_back({now, "room " + std::to_string(below(3)), below(2), below(200) - 50});
        if (below(8) != 0) {
            readings.back().value = static_cast<double>(below(2'000'000) - 1'000'000) / 997;
        }
    }
    return readings;
}

struct Statistics {
    std::int64_t at_ms;
    Reading last;
    std::int64_t count = 0;
    std::int64_t sum_of_n = 0;
    std::int64_t greatest_n = INT64_MIN;
    std::optional<double> mean, sum, least, greatest, deviation;
};

inline Statistics statistics_of(const Readings& group, std::int64_t at_ms) {
    Statistics result{at_ms, group.back(), std::ssize(group)};
    std::vector<double> values;
    long double sum = 0;
    for (const Reading& reading : group) {
        result.sum_of_n += reading.n;
        result.greatest_n = std::max(result.greatest_n, reading.n);
        if (reading.value) {
            sum += values.emplace_back(*reading.value);
        }
    }
    if (!values.empty()) {
        const long double mean = sum / values.size();
        long double squares = 0;
        for (const double value : values) {
            squares += (value - mean) * (value - mean);
        }
        result.mean = static_cast<double>(mean);
        result.sum = static_cast<double>(sum);
        result.least = std::ranges::min(values);
        result.greatest = std::ranges::max(values);
        result.deviation = static_cast<double>(std::sqrt(squares / values.size()));
    }
    return result;
}

struct Recomputation {
    bool is_batch;
    bool is_timed;
    std::int64_t size; // In ms, or in events.
    bool is_grouped;
    Readings input;

    std::int64_t place(std::size_t i) const {
        return is_timed ? input[i].at_ms - input[0].at_ms : static_cast<std::int64_t>(i);
    }
    bool share_window(std::size_t one, std::size_t other) const {
        return is_batch ? place(one) / size == place(other) / size
                        : other <= one && place(one) - place(other) < size;
    }
    bool share_group(std::size_t one, std::size_t other) const {
        return !is_grouped ||
               (input[one].room == input[other].room && input[one].floor == input[other].floor);
    }

    /// When the window of an event gives its result. Nothing for a batch that is never filled.
    std::optional<std::int64_t> due_at(std::size_t i) const {
        const std::int64_t batch_end = (place(i) / size + 1) * size;
        if (!is_batch || is_timed) {
            return is_batch ? input[0].at_ms + batch_end : input[i].at_ms;
        }
        return batch_end <= std::ssize(input) ? std::optional(input[batch_end - 1].at_ms)
                                              : std::nullopt;
    }

    std::vector<Statistics> results() const {
        std::vector<Statistics> all;
        for (std::size_t i = 0; i < input.size(); ++i) {
            Readings group;
            bool is_first = true;
            for (std::size_t other = 0; other < input.size(); ++other) {
                if (share_window(i, other) && share_group(i, other)) {
                    group.push_back(input[other]);
                    is_first &= other >= i;
                }
            }
            if (due_at(i) && (is_first || !is_batch)) {
                all.push_back(statistics_of(group, *due_at(i)));
            }
        }
        return all;
    }
};

} // namespace trunkline::gateway::query::test
