#pragma once

#include "services/query/engine/expression.hh"

namespace trunkline::gateway::query {

enum class Function : std::uint8_t { avg, sum, min, max, count, std_dev };

/// What an aggregate needs to know of some events. Two can be merged, and none is ever subtracted,
/// so an outlier leaves no rounding error behind when it has left a window.
struct Summary {
    std::int64_t count = 0;
    std::int64_t whole = 0; // The sum, least or greatest of whole numbers.
    double real = 0;        // The same of others, or the mean.
    double squares = 0;     // The sum of the squared distances from the mean.
};

/// One for each of a query's aggregates.
using Summaries = std::vector<Summary>;

struct Aggregate {
    Function function;
    Type type;           // The result's.
    Expression argument; // Empty for count.

    /// Of one event, whose argument has this value.
    Summary summarise(const Value& value) const;
    Summary merged(const Summary& one, const Summary& other) const;
    Value result(const Summary& summary) const;
};

using Aggregates = std::vector<Aggregate>;

void merge(const Aggregates& aggregates, Summaries& into, const Summaries& more);

} // namespace trunkline::gateway::query
