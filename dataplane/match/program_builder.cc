#include "dataplane/match/program_builder.hh"

#include "base/text/utf8.hh"
#include "dataplane/match/grammar.hh"
#include "dataplane/match/like.hh"
#include "wire/client_protocol.hh"

#include <algorithm>
#include <limits>

namespace trunkline::dataplane::selector {
namespace {

// No node takes less than a byte of the selector.
static_assert(wire::selector_bytes_max <= std::numeric_limits<NodeId>::max());

Op op_of_identifier(std::string_view name) {
    using Header = std::pair<std::string_view, Op>;
    constexpr auto headers = std::to_array<Header>({{"JMSPriority", Op::priority},
                                                    {"JMSDeliveryMode", Op::delivery_mode},
                                                    {"JMSDestination", Op::destination},
                                                    {"JMSReplyTo", Op::reply_to},
                                                    {"JMSRedelivered", Op::redelivered},
                                                    {"JMSXDeliveryCount", Op::delivery_count},
                                                    {"JMSXGroupSeq", Op::group_sequence},
                                                    {"JMSExpiration", Op::expiration}});
    // ActiveMQ works these out. Here they would never match.
    if (name.starts_with("JMSActiveMQBroker") || name == "JMSXProducerTXID" ||
        name == "JMSXGroupFirstForConsumer") {
        throw SyntaxError{name.begin(), "expected a property that frames have here"};
    }
    const auto* found = std::ranges::find(headers, name, &Header::first);
    return found != headers.end() ? found->second : Op::property;
}

} // namespace

// Each text that is kept comes from its own part of the selector, and is no longer than that.
ProgramBuilder::ProgramBuilder(std::size_t selector_bytes)
    : program_{.texts = std::make_unique<char[]>(selector_bytes)} {}

void ProgramBuilder::identifier(std::string_view source) {
    push_term({.op = op_of_identifier(source), .value = Value(keep(source))}, Kind::any,
              source.begin());
}

void ProgramBuilder::literal(std::string_view source, Value value) {
    push_term({.op = Op::literal, .value = value},
              value.is_number() ? Kind::number : Kind::condition, source.begin());
}

void ProgramBuilder::quoted(std::string_view source) {
    std::string text;
    for (std::size_t i = 1; i + 1 < source.size(); i += source[i] == '\'' ? 2 : 1) {
        text += source[i];
    }
    quoted_.push_back({std::move(text), source.begin()});
}

void ProgramBuilder::string_literal() {
    const Quoted& only = quoted_.front();
    push_term({.op = Op::literal, .value = Value(keep(only.text))}, Kind::string, only.place);
    quoted_.clear();
}

void ProgramBuilder::descend(std::string_view source) {
    if (++nesting_ > nesting_max) {
        throw SyntaxError{source.begin(),
                          "expected at most " + std::to_string(nesting_max) + " levels of nesting"};
    }
}

void ProgramBuilder::group(std::string_view source) {
    --nesting_;
    operands_.back().place = source.begin();
}

void ProgramBuilder::prefix(Op op, std::string_view source) {
    --nesting_;
    const Kind kind = op == Op::negation ? Kind::condition : Kind::number;
    const NodeId operand = pop(kind).node;
    operands_.push_back({add({op, operand}), kind, source.begin()});
}

void ProgramBuilder::binary(Op op) {
    Kind takes = Kind::number;
    if (op == Op::conjunction || op == Op::disjunction) {
        takes = Kind::condition;
    } else if (op == Op::equal || op == Op::not_equal) {
        takes = Kind::any;
    }
    const Kind yields = op >= Op::add && op <= Op::divide ? Kind::number : Kind::condition;
    const Operand right = pop(takes);
    const Operand left = pop(takes);
    operands_.push_back({add({op, left.node, right.node}), yields, left.place});
}

// JMS defines both forms by comparisons. They are not each other's negation: a string fails both.
void ProgramBuilder::between(bool is_negated) {
    const NodeId high = pop(Kind::number).node;
    const NodeId low = pop(Kind::number).node;
    const Operand tested = pop(Kind::number);
    const NodeId by_low = add({is_negated ? Op::less : Op::greater_or_equal, tested.node, low});
    const NodeId by_high = add({is_negated ? Op::greater : Op::less_or_equal, tested.node, high});
    const NodeId both = add({is_negated ? Op::disjunction : Op::conjunction, by_low, by_high});
    operands_.push_back({both, Kind::condition, tested.place});
}

void ProgramBuilder::is_null(bool is_negated) {
    push_test({.op = Op::is_null}, is_negated, "IS");
}

void ProgramBuilder::like(bool is_negated) {
    std::string_view escape;
    if (quoted_.size() > 1) {
        escape = quoted_.back().text;
        if (count_characters(escape) != 1) {
            throw SyntaxError{quoted_.back().place, "expected a string of one character"};
        }
    }
    const Value pattern(keep(compile_like(quoted_.front().text, escape)));
    quoted_.clear();
    push_test({.op = Op::like, .value = pattern}, is_negated, "LIKE");
}

void ProgramBuilder::in(bool is_negated) {
    const auto place = static_cast<NodeId>(program_.lists.size());
    StringList& list = program_.lists.emplace_back();
    for (const Quoted& choice : quoted_) {
        list.push_back(keep(choice.text));
    }
    quoted_.clear();
    std::ranges::sort(list);
    push_test({.op = Op::in, .right = place}, is_negated, "IN");
}

Program ProgramBuilder::finish() && {
    if (!operands_.empty()) {
        pop(Kind::condition);
    }
    program_.nodes.shrink_to_fit();
    return std::move(program_);
}

NodeId ProgramBuilder::add(const Node& node) {
    program_.nodes.push_back(node);
    return static_cast<NodeId>(program_.nodes.size() - 1);
}

void ProgramBuilder::push_term(const Node& node, Kind kind, const char* place) {
    if (++terms_ > terms_max) {
        throw SyntaxError{place, "expected at most " + std::to_string(terms_max) +
                                     " identifiers and literals"};
    }
    operands_.push_back({add(node), kind, place});
}

void ProgramBuilder::push_test(Node node, bool is_negated, const char* keyword) {
    const Operand tested = pop(Kind::any);
    if (!program_.nodes[tested.node].is_identifier()) {
        throw SyntaxError{tested.place, std::string("expected an identifier before ") + keyword};
    }
    node.left = tested.node;
    const NodeId test = add(node);
    operands_.push_back(
        {is_negated ? add({Op::negation, test}) : test, Kind::condition, tested.place});
}

ProgramBuilder::Operand ProgramBuilder::pop(Kind wanted) {
    const auto name_of = [](Kind kind) -> std::string {
        if (kind == Kind::condition) {
            return "a condition";
        }
        return kind == Kind::number ? "a number" : "a string";
    };
    const Operand operand = operands_.back();
    operands_.pop_back();
    if (wanted != Kind::any && operand.kind != Kind::any && operand.kind != wanted) {
        throw SyntaxError{operand.place,
                          "expected " + name_of(wanted) + ", not " + name_of(operand.kind)};
    }
    return operand;
}

std::string_view ProgramBuilder::keep(std::string_view text) {
    char* start = program_.texts.get() + text_bytes_;
    text_bytes_ += text.copy(start, text.size());
    return {start, text.size()};
}

} // namespace trunkline::dataplane::selector
