#include "services/query/engine/aggregate.hh"

#include <algorithm>
#include <cmath>

namespace trunkline::gateway::query {

Summary Aggregate::summarise(const Value& value) const {
    if (is_null(value)) {
        return {.count = function == Function::count ? 1 : 0};
    }
    return is_whole(type) ? Summary{.count = 1, .whole = std::get<std::int64_t>(value)}
                          : Summary{.count = 1, .real = as_real(value)};
}

Summary Aggregate::merged(const Summary& one, const Summary& other) const {
    if (one.count == 0 || other.count == 0) {
        return one.count == 0 ? other : one;
    }
    const std::int64_t count = one.count + other.count;
    switch (function) {
    case Function::min:
        return {count, std::min(one.whole, other.whole), std::min(one.real, other.real)};
    case Function::max:
        return {count, std::max(one.whole, other.whole), std::max(one.real, other.real)};
    case Function::std_dev: {
        // The pairwise update of Chan, Golub and LeVeque, which is accurate far from zero too.
        const double distance = other.real - one.real;
        const double shift =
            distance * static_cast<double>(other.count) / static_cast<double>(count);
        return {count, 0, one.real + shift,
                one.squares + other.squares + distance * shift * static_cast<double>(one.count)};
    }
    default:
        return {count,
                static_cast<std::int64_t>(static_cast<std::uint64_t>(one.whole) + other.whole),
                one.real + other.real};
    }
}

Value Aggregate::result(const Summary& summary) const {
    const auto count = static_cast<double>(summary.count);
    if (function == Function::count) {
        return summary.count;
    }
    if (summary.count == 0) {
        return {};
    }
    if (function == Function::avg) {
        return real_value(summary.real / count, type);
    }
    if (function == Function::std_dev) {
        return real_value(std::sqrt(summary.squares / count), type);
    }
    return is_whole(type) ? Value(summary.whole) : real_value(summary.real, type);
}

void merge(const Aggregates& aggregates, Summaries& into, const Summaries& more) {
    for (std::size_t i = 0; i < aggregates.size(); ++i) {
        into[i] = aggregates[i].merged(into[i], more[i]);
    }
}

} // namespace trunkline::gateway::query
