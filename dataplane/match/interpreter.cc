#include "dataplane/match/interpreter.hh"

#include "dataplane/match/like.hh"
#include "wire/destination.hh"

#include <algorithm>
#include <utility>

namespace trunkline::dataplane::selector {
namespace {

/// In this order AND is the lesser of two, and OR the greater.
enum class Truth : std::uint8_t { no, unknown, yes };

Truth truth_of(bool holds) {
    return holds ? Truth::yes : Truth::no;
}

Truth truth_of(Value value) {
    value = value.meeting(Type::boolean);
    return value.type() == Type::boolean ? truth_of(value.truth()) : Truth::unknown;
}

/// Brings two values to one type, if they have one. Two untyped values are read as numbers.
std::pair<Value, Value> unify(Value left, Value right) {
    if (right.type() == Type::untyped) {
        left = left.type() == Type::untyped ? left.meeting(Type::int64) : left;
        right = right.meeting(left.type());
    }
    left = left.meeting(right.type());
    return {left, right.meeting(left.type())};
}

/// Works unsigned, which wraps as Java does where signed overflow would be undefined.
template <typename Signed>
Value calculate_exact(Op op, std::int64_t left, std::int64_t right) {
    const auto a = static_cast<std::uint64_t>(left);
    const auto b = static_cast<std::uint64_t>(right);
    switch (op) {
    case Op::add:
        return Value(static_cast<Signed>(a + b));
    case Op::subtract:
        return Value(static_cast<Signed>(a - b));
    case Op::multiply:
        return Value(static_cast<Signed>(a * b));
    default:
        if (right == -1) { // The processor traps if it divides the least number by this.
            return Value(static_cast<Signed>(0 - a));
        }
        return right == 0 ? Value() : Value(static_cast<Signed>(left / right));
    }
}

template <typename Real>
Value calculate_approximate(Op op, double left, double right) {
    const auto a = static_cast<Real>(left);
    const auto b = static_cast<Real>(right);
    switch (op) {
    case Op::add:
        return Value(a + b);
    case Op::subtract:
        return Value(a - b);
    case Op::multiply:
        return Value(a * b);
    default:
        return Value(a / b);
    }
}

Value calculate(Op op, Value left, Value right) {
    if (left.is_null() || right.is_null()) {
        return {};
    }
    const auto [a, b] = unify(left, right);
    switch (a.type() == b.type() ? a.type() : Type::mismatch) {
    case Type::int32:
        return calculate_exact<std::int32_t>(op, a.exact(), b.exact());
    case Type::int64:
        return calculate_exact<std::int64_t>(op, a.exact(), b.exact());
    case Type::float32:
        return calculate_approximate<float>(op, a.approximate(), b.approximate());
    case Type::float64:
        return calculate_approximate<double>(op, a.approximate(), b.approximate());
    default:
        return Value::mismatch();
    }
}

template <typename Number>
bool holds(Op op, Number left, Number right) {
    switch (op) {
    case Op::equal:
        return left == right;
    case Op::not_equal:
        return left != right;
    case Op::less:
        return left < right;
    case Op::less_or_equal:
        return left <= right;
    case Op::greater:
        return left > right;
    default:
        return left >= right;
    }
}

Truth compare(Op op, Value left, Value right) {
    if (left.is_null() || right.is_null()) {
        return Truth::unknown;
    }
    const bool is_equality = op == Op::equal || op == Op::not_equal;
    if (is_equality && left.is_text() && right.is_text()) {
        return truth_of((left.text() == right.text()) == (op == Op::equal));
    }
    const auto [a, b] = unify(left, right);
    if (a.type() != b.type()) {
        return Truth::no;
    }
    if (a.is_number()) {
        return truth_of(a.is_exact() ? holds(op, a.exact(), b.exact())
                                     : holds(op, a.approximate(), b.approximate()));
    }
    return truth_of(is_equality && a.type() == Type::boolean && holds(op, a.truth(), b.truth()));
}

Value find_property(const wire::Frame& frame, std::string_view name, Value otherwise) {
    wire::PropertyReader reader(frame.properties());
    while (const auto property = reader.next_encoded()) {
        if (property->name == name) {
            return Value::of(*property);
        }
    }
    return otherwise;
}

using Uri = FixedString<2 * wire::topic_bytes_max>;

Value as_uri(const wire::Destination& destination, Uri& text) {
    text = {destination.prefix_in(wire::uri_spelling), destination.bare_name};
    return Value(text.view());
}

// Each lasts until its thread looks at the next frame.
Value destination_of(const wire::Frame& frame) {
    thread_local Uri text;
    return as_uri(wire::Destination::of(frame.topic()), text);
}

Value reply_to_of(const wire::Frame& frame) {
    thread_local Uri text;
    const Value given = find_property(frame, wire::reply_to_property, Value());
    const auto destination = given.is_text()
                                 ? wire::Destination::parse(given.text(), wire::path_spelling)
                                 : std::nullopt;
    return destination ? as_uri(*destination, text) : given;
}

class Interpreter {
public:
    Interpreter(const ProgramView& program, const wire::Frame& frame, unsigned deliveries)
        : program_(program), frame_(frame), deliveries_(deliveries) {}

    Truth test(const Node& node) const {
        switch (node.op) {
        case Op::equal:
        case Op::not_equal:
        case Op::less:
        case Op::less_or_equal:
        case Op::greater:
        case Op::greater_or_equal:
            return compare(node.op, evaluate(left(node)), evaluate(right(node)));
        case Op::is_null:
            return truth_of(evaluate(left(node)).is_null());
        case Op::like:
        case Op::in:
            return test_text(node);
        case Op::negation: {
            const Truth operand = test(left(node));
            return operand == Truth::unknown ? operand : truth_of(operand == Truth::no);
        }
        case Op::conjunction: {
            const Truth first = test(left(node));
            return first == Truth::no ? first : std::min(first, test(right(node)));
        }
        case Op::disjunction: {
            const Truth first = test(left(node));
            return first == Truth::yes ? first : std::max(first, test(right(node)));
        }
        default:
            return truth_of(evaluate(node));
        }
    }

    Value evaluate(const Node& node) const {
        if (node.op == Op::literal) {
            return node.value;
        }
        return node.is_identifier() ? value_of_identifier(node, frame_, deliveries_)
                                    : operate(node);
    }

private:
    const Node& left(const Node& node) const { return program_.nodes[node.left]; }
    const Node& right(const Node& node) const { return program_.nodes[node.right]; }

    Value operate(const Node& node) const {
        switch (node.op) {
        case Op::plus:
        case Op::minus: // Unlike subtraction from zero, this gives a zero the right sign.
            return calculate(Op::multiply, evaluate(left(node)),
                             Value(node.op == Op::plus ? 1 : -1));
        case Op::add:
        case Op::subtract:
        case Op::multiply:
        case Op::divide:
            return calculate(node.op, evaluate(left(node)), evaluate(right(node)));
        default:
            const Truth truth = test(node);
            return truth == Truth::unknown ? Value() : Value(truth == Truth::yes);
        }
    }

    Truth test_text(const Node& node) const {
        const Value tested = value_of_identifier(left(node), frame_, deliveries_);
        if (!tested.is_text()) {
            return tested.is_null() ? Truth::unknown : Truth::no;
        }
        return truth_of(node.op == Op::like ? is_like(tested.text(), node.value.text())
                                            : std::ranges::binary_search(program_.lists[node.right],
                                                                         tested.text()));
    }

    const ProgramView& program_;
    const wire::Frame& frame_;
    unsigned deliveries_;
};

} // namespace

bool selects(const ProgramView& program, const wire::Frame& frame, unsigned deliveries) noexcept {
    return program.nodes.empty() ||
           Interpreter(program, frame, deliveries).test(program.nodes.back()) == Truth::yes;
}

Value value_of(const ProgramView& program, const Node& node, const wire::Frame& frame) noexcept {
    return Interpreter(program, frame, 0).evaluate(node);
}

Value constant_value(const ProgramView& program, const Node& node) noexcept {
    if (node.op == Op::plus || node.op == Op::minus) {
        return calculate(Op::multiply, constant_value(program, program.nodes[node.left]),
                         Value(node.op == Op::plus ? 1 : -1));
    }
    return node.op == Op::literal ? node.value : Value();
}

Value value_of_identifier(const Node& identifier, const wire::Frame& frame,
                          unsigned deliveries) noexcept {
    const std::string_view name = identifier.value.text();
    switch (identifier.op) {
    case Op::priority:
        return Value(std::int32_t{frame.priority()});
    case Op::delivery_mode:
        return find_property(frame, name, Value(std::string_view("NON_PERSISTENT")));
    case Op::destination:
        return destination_of(frame);
    case Op::reply_to:
        return reply_to_of(frame);
    case Op::redelivered:
        return Value(deliveries > 0);
    case Op::delivery_count:
        return Value(static_cast<std::int32_t>(deliveries + 1));
    case Op::group_sequence:
        return find_property(frame, name, Value(std::int32_t{0}));
    case Op::expiration:
        return find_property(frame, name, Value(static_cast<std::int64_t>(frame.expires_at_ms())));
    default:
        return find_property(frame, name, Value());
    }
}

} // namespace trunkline::dataplane::selector
