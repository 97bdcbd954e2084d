#include "dataplane/match/diagnosis.hh"

#include "base/text/ascii.hh"
#include "base/text/utf8.hh"
#include "dataplane/match/interpreter.hh"
#include "dataplane/match/like.hh"
#include "dataplane/match/quoting.hh"

#include <array>
#include <charconv>
#include <utility>

namespace trunkline::dataplane::selector {
namespace {

constexpr std::size_t term_bytes_max = 160;
constexpr std::size_t value_bytes_max = 64;
constexpr std::size_t identifiers_max = 3;

/// By their codes, as in wire::PropertyValue.
constexpr auto property_types = std::to_array<std::string_view>(
    {"bool", "byte", "short", "int", "long", "float", "double", "string", "untyped"});
static_assert(property_types.size() == std::variant_size_v<wire::PropertyValue>);

/// In the order of Type.
constexpr auto value_types = std::to_array<std::string_view>(
    {"missing", "missing", "bool", "string", "untyped", "int", "long", "float", "double"});

std::string decimal_of(auto number) {
    std::array<char, 32> digits{};
    std::string text(digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr);
    return text.find_first_not_of("-0123456789") == text.npos ? text + ".0" : text;
}

std::string spelling_of(Value value) {
    switch (value.type()) {
    case Type::boolean:
        return value.truth() ? "TRUE" : "FALSE";
    case Type::string:
    case Type::untyped:
        return string_literal(abridged(value.text(), value_bytes_max));
    case Type::int32:
    case Type::int64:
        return std::to_string(value.exact());
    case Type::float32:
        return decimal_of(static_cast<float>(value.approximate())) + "f";
    case Type::float64:
        return decimal_of(value.approximate());
    default:
        return "NULL";
    }
}

std::string like_spelling_of(std::string_view compiled) {
    const bool escapes = compiled.find_first_of("%_") != compiled.npos;
    std::string text = "'";
    for (const char& c : compiled) {
        if (c == any_text || c == any_character) {
            text += c == any_text ? '%' : '_';
        } else {
            append_escaped(text, {&c, 1}, escapes ? "%_!" : "");
        }
    }
    return text + (escapes ? "' ESCAPE '!'" : "'");
}

struct Notation {
    std::string_view symbol;
    int binding; // The higher, the tighter.
};
constexpr int test_binding = 4;

Notation notation_of(Op op) {
    constexpr auto from_plus = std::to_array<Notation>({{"+", 7},
                                                        {"-", 7},
                                                        {" + ", 5},
                                                        {" - ", 5},
                                                        {" * ", 6},
                                                        {" / ", 6},
                                                        {" = ", 4},
                                                        {" <> ", 4},
                                                        {" < ", 4},
                                                        {" <= ", 4},
                                                        {" > ", 4},
                                                        {" >= ", 4},
                                                        {"NULL", 4},
                                                        {"LIKE ", 4},
                                                        {"IN ", 4},
                                                        {"NOT ", 3},
                                                        {" AND ", 2},
                                                        {" OR ", 1}});
    constexpr auto first = static_cast<std::size_t>(Op::plus);
    static_assert(first + from_plus.size() == static_cast<std::size_t>(Op::disjunction) + 1);
    return op < Op::plus ? Notation{"", 8} : from_plus[static_cast<std::size_t>(op) - first];
}

/// The type that stands for all that can be compared with this value. Null if any may be.
Type class_of(Value value) {
    if (value.is_number()) {
        return Type::float64;
    }
    return value.type() == Type::string || value.type() == Type::boolean ? value.type()
                                                                         : Type::null;
}

/// Follows AND, OR and NOT down to the tests, and leaves each test to the interpreter.
class Diagnosis {
public:
    Diagnosis(const Program& program, const wire::Frame& frame)
        : program_(program.view()), frame_(frame) {}

    std::vector<FailedTerm> of_root() {
        holds(program_.nodes.back(), true);
        failed_.resize(std::min(failed_.size(), failed_terms_max));
        std::vector<FailedTerm> terms;
        for (const auto& [node, wanted] : failed_) {
            std::string text;
            wanted ? write(text, *node, 0) : write_negated(text, *node);
            terms.push_back({abridged(text, term_bytes_max)});
            list_identifiers(terms.back(), *node, Type::boolean);
        }
        return terms;
    }

private:
    const Node& left(const Node& node) const { return program_.nodes[node.left]; }
    const Node& right(const Node& node) const { return program_.nodes[node.right]; }

    /// Whether a condition has that truth, which an unknown one never has. If not, notes why.
    bool holds(const Node& node, bool wanted) {
        if (node.op == Op::negation) {
            return holds(left(node), !wanted);
        }
        if (node.op == (wanted ? Op::conjunction : Op::disjunction)) {
            return holds(left(node), wanted) && holds(right(node), wanted);
        }
        if (node.op == Op::conjunction || node.op == Op::disjunction) {
            const std::size_t before = failed_.size();
            const bool either = holds(left(node), wanted) || holds(right(node), wanted);
            failed_.resize(either ? before : failed_.size());
            return either;
        }
        const Value value = value_of(program_, node, frame_).meeting(Type::boolean);
        const bool is_so = value.type() == Type::boolean && value.truth() == wanted;
        if (!is_so) {
            failed_.emplace_back(&node, wanted);
        }
        return is_so;
    }

    static bool is_keyword_test(const Node& node) {
        return node.op >= Op::is_null && node.op <= Op::in;
    }

    void write_keyword_test(std::string& to, const Node& node, bool is_negated) const {
        to.append(left(node).value.text()).append(node.op == Op::is_null ? " IS " : " ");
        to.append(is_negated ? "NOT " : "").append(notation_of(node.op).symbol);
        if (node.op == Op::like) {
            to += like_spelling_of(node.value.text());
        } else if (node.op == Op::in) {
            const char* before = "(";
            for (const std::string_view choice : program_.lists[node.right]) {
                to.append(std::exchange(before, ", ")).append(string_literal(choice));
            }
            to += ')';
        }
    }

    void write_negated(std::string& to, const Node& node) const {
        if (is_keyword_test(node)) {
            write_keyword_test(to, node, true);
        } else {
            write(to.append("NOT "), node, test_binding + 1);
        }
    }

    void write(std::string& to, const Node& node, int binding_min) const {
        const auto [symbol, binding] = notation_of(node.op);
        to += binding < binding_min ? "(" : "";
        if (node.op == Op::literal) {
            to += spelling_of(node.value);
        } else if (node.is_identifier()) {
            to += node.value.text();
        } else if (node.op == Op::negation) {
            write_negated(to, left(node));
        } else if (is_keyword_test(node)) {
            write_keyword_test(to, node, false);
        } else if (node.op == Op::plus || node.op == Op::minus) {
            write(to.append(symbol), left(node), binding);
        } else {
            write(to, left(node), binding == test_binding ? binding + 1 : binding);
            write(to.append(symbol), right(node), binding + 1);
        }
        to += binding < binding_min ? ")" : "";
    }

    /// `needed` is the class that the node's place calls for.
    void list_identifiers(FailedTerm& term, const Node& node, Type needed) const {
        if (node.op == Op::literal || term.identifiers.size() == identifiers_max) {
            return;
        }
        if (node.is_identifier()) {
            FailedTerm::Identifier found = inspect(node, needed);
            if (std::ranges::count(term.identifiers, found.name, &FailedTerm::Identifier::name) ==
                0) {
                term.identifiers.push_back(std::move(found));
            }
        } else if (node.op == Op::equal || node.op == Op::not_equal) {
            const auto facing = [this](const Node& other) {
                return other.is_identifier() ? Type::null
                                             : class_of(value_of(program_, other, frame_));
            };
            list_identifiers(term, left(node), facing(right(node)));
            list_identifiers(term, right(node), facing(left(node)));
        } else if (is_keyword_test(node)) {
            list_identifiers(term, left(node), node.op == Op::is_null ? Type::null : Type::string);
        } else {
            const Type operands = node.op >= Op::negation ? Type::boolean : Type::float64;
            list_identifiers(term, left(node), operands);
            if (node.op != Op::plus && node.op != Op::minus && node.op != Op::negation) {
                list_identifiers(term, right(node), operands);
            }
        }
    }

    FailedTerm::Identifier inspect(const Node& identifier, Type needed) const {
        const std::string_view name = identifier.value.text();
        const Value value = value_of_identifier(identifier, frame_);
        FailedTerm::Identifier found{abridged(name, value_bytes_max),
                                     value_types[static_cast<std::size_t>(value.type())],
                                     spelling_of(value)};
        std::string_view in_other_case;
        for (wire::PropertyReader reader(frame_.properties());
             const auto property = reader.next_encoded();) {
            if (property->name == name) { // A byte and a short are ints by now.
                found.type = value.type() == Type::int32 && identifier.op == Op::property
                                 ? property_types[property->type]
                                 : found.type;
                break;
            }
            in_other_case =
                equals_in_any_case(property->name, name) ? property->name : in_other_case;
        }
        if (value.is_null()) {
            found.finding = "the frame has no property " + found.name;
            if (!in_other_case.empty()) {
                found.finding += ", but has " + abridged(in_other_case, value_bytes_max);
            }
            return found;
        }
        found.finding.append(found.name).append(" is the ").append(found.type);
        found.finding.append(value.type() == Type::untyped ? " text " : " ").append(found.value);
        if (needed != Type::null && class_of(value.meeting(needed)) != needed) {
            found.finding += needed == Type::float64  ? ", not a number"
                             : needed == Type::string ? ", not a string"
                                                      : ", not a boolean";
        }
        return found;
    }

    const ProgramView program_;
    const wire::Frame& frame_;
    std::vector<std::pair<const Node*, bool>> failed_; // Each with the truth that it lacks.
};

} // namespace

std::string FailedTerm::describe() const {
    std::string sentence = text + " fails";
    const char* before = ": ";
    for (const Identifier& identifier : identifiers) {
        sentence.append(std::exchange(before, ", and ")).append(identifier.finding);
    }
    return sentence;
}

std::vector<FailedTerm> failed_terms(const Program& program, const wire::Frame& frame) {
    return program.nodes.empty() ? std::vector<FailedTerm>() : Diagnosis(program, frame).of_root();
}

std::string abridged(std::string_view text, std::size_t bytes_max) {
    if (text.size() <= bytes_max) {
        return std::string(text);
    }
    std::size_t size = 0;
    while (size + character_bytes(text.substr(size)) <= bytes_max) {
        size += character_bytes(text.substr(size));
    }
    return std::string(text.substr(0, size)) + "...";
}

} // namespace trunkline::dataplane::selector
