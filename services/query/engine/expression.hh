#pragma once

#include "services/query/engine/value.hh"

#include <span>

namespace trunkline::gateway::query {

enum class Op : std::uint8_t {
    // These take no operand,
    constant,
    input,
    aggregate,
    output,
    // these one,
    minus,
    negation,
    is_null,
    // and the rest two.
    multiply,
    divide,
    remainder,
    add,
    subtract,
    less,
    less_or_equal,
    greater,
    greater_or_equal,
    equal,
    not_equal,
    conjunction,
    disjunction,
};

struct Step {
    Op op;
    Type type;             // The one that it works in, which for a comparison is not its result's.
    std::size_t index = 0; // Of an input, aggregate or output.
    Value constant;
};

/// In postfix order, with the types checked.
using Expression = std::vector<Step>;

/// What an expression's names stand for.
struct Scope {
    std::span<const Value> inputs;
    std::span<const Value> aggregates;
    std::span<const Value> outputs;
};

class Evaluator {
public:
    Value operator()(const Expression& expression, const Scope& scope);

private:
    Row stack_;
};

} // namespace trunkline::gateway::query
