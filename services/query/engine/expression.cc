#include "services/query/engine/expression.hh"

#include <cmath>

namespace trunkline::gateway::query {
namespace {

// It works without signs where it can, since those wrap around and signed numbers must not.
Value whole_arithmetic(Op op, Type type, std::int64_t left, std::int64_t right) {
    const auto left_bits = static_cast<std::uint64_t>(left);
    const auto right_bits = static_cast<std::uint64_t>(right);
    switch (op) {
    case Op::add:
        return whole_value(left_bits + right_bits, type);
    case Op::subtract:
        return whole_value(left_bits - right_bits, type);
    case Op::multiply:
        return whole_value(left_bits * right_bits, type);
    case Op::divide:
        return right == 0 ? Value() : whole_value(right == -1 ? -left_bits : left / right, type);
    default:
        return right == 0 ? Value() : whole_value(right == -1 ? 0 : left % right, type);
    }
}

double real_arithmetic(Op op, double left, double right) {
    switch (op) {
    case Op::add:
        return left + right;
    case Op::subtract:
        return left - right;
    case Op::multiply:
        return left * right;
    case Op::divide:
        return left / right;
    default:
        return std::fmod(left, right);
    }
}

bool satisfies(Op comparison, std::partial_ordering order) {
    switch (comparison) {
    case Op::less:
        return order < 0;
    case Op::less_or_equal:
        return order <= 0;
    case Op::greater:
        return order > 0;
    case Op::greater_or_equal:
        return order >= 0;
    case Op::equal:
        return order == 0;
    default:
        return order != 0;
    }
}

Value apply_unary(const Step& step, const Value& operand) {
    if (step.op != Op::minus) {
        return step.op == Op::is_null ? is_null(operand) : !is_true(operand);
    }
    if (const auto* whole = std::get_if<std::int64_t>(&operand)) {
        return whole_arithmetic(Op::subtract, step.type, 0, *whole);
    }
    return is_null(operand) ? Value() : Value(-as_real(operand));
}

// Siddhi's logic has two values: null is not true, and differs from everything.
Value apply_binary(const Step& step, const Value& left, const Value& right) {
    const Op op = step.op;
    const Type type = step.type;
    if (op >= Op::conjunction) {
        return op == Op::conjunction ? is_true(left) && is_true(right)
                                     : is_true(left) || is_true(right);
    }
    const bool is_comparison = op >= Op::less;
    if (is_null(left) || is_null(right)) {
        return is_comparison ? Value(op == Op::not_equal) : Value();
    }
    if (type >= Type::float32) {
        const double one = as_real(left, type);
        const double other = as_real(right, type);
        return is_comparison ? satisfies(op, one <=> other)
                             : real_value(real_arithmetic(op, one, other), type);
    }
    return is_comparison ? satisfies(op, left <=> right)
                         : whole_arithmetic(op, type, std::get<std::int64_t>(left),
                                            std::get<std::int64_t>(right));
}

} // namespace

Value Evaluator::operator()(const Expression& expression, const Scope& scope) {
    stack_.clear();
    for (const Step& step : expression) {
        if (step.op == Op::constant) {
            stack_.push_back(step.constant);
        } else if (step.op == Op::input) {
            stack_.push_back(scope.inputs[step.index]);
        } else if (step.op == Op::aggregate) {
            stack_.push_back(scope.aggregates[step.index]);
        } else if (step.op == Op::output) {
            stack_.push_back(scope.outputs[step.index]);
        } else if (step.op <= Op::is_null) {
            stack_.back() = apply_unary(step, stack_.back());
        } else {
            Value& left = stack_[stack_.size() - 2];
            left = apply_binary(step, left, stack_.back());
            stack_.pop_back();
        }
    }
    return std::move(stack_.back());
}

} // namespace trunkline::gateway::query
