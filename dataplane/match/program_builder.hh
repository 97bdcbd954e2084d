#pragma once

#include "dataplane/match/program.hh"

#include <string>

namespace trunkline::dataplane::selector {

/// Makes a Program from the parts of a selector, given in postfix order. It checks the limits, and
/// such types as the text alone shows; any call may throw SyntaxError. Each `source` is the part of
/// the selector that the call stands for.
class ProgramBuilder {
public:
    explicit ProgramBuilder(std::size_t selector_bytes);

    void identifier(std::string_view source);
    void literal(std::string_view source, Value value);

    /// Holds a quoted string for the next string_literal(), like() or in().
    void quoted(std::string_view source);
    void string_literal();

    /// Opens a level of nesting, which group() or prefix() closes.
    void descend(std::string_view source);
    void group(std::string_view source);
    void prefix(Op op, std::string_view source);

    void binary(Op op);
    void between(bool is_negated);
    void is_null(bool is_negated);
    void like(bool is_negated);
    void in(bool is_negated);

    Program finish() &&;

private:
    /// What an operand is known to be, or has to be.
    enum class Kind : std::uint8_t { any, condition, number, string };

    struct Operand {
        NodeId node;
        Kind kind;
        const char* place;
    };

    struct Quoted {
        std::string text;
        const char* place;
    };

    NodeId add(const Node& node);
    void push_term(const Node& node, Kind kind, const char* place);
    void push_test(Node node, bool is_negated, const char* keyword);
    Operand pop(Kind wanted);
    std::string_view keep(std::string_view text);

    Program program_;
    std::size_t text_bytes_ = 0;
    std::vector<Operand> operands_;
    std::vector<Quoted> quoted_;
    std::size_t nesting_ = 0;
    std::size_t terms_ = 0;
};

} // namespace trunkline::dataplane::selector
