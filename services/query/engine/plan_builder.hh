#pragma once

#include "services/query/engine/plan.hh"

#include <optional>

namespace trunkline::gateway::query {

/// Makes a Plan from what the grammar has matched, given in order, and checks names and types. Each
/// `source` is the part of the text that matched. Throws SyntaxError.
class PlanBuilder {
public:
    using Source = std::string_view;

    PlanBuilder(std::string_view text, Attributes input);

    [[noreturn]] void refuse(Source source, const std::string& problem) const;
    Plan finish() && { return std::move(plan_); }

    // A list of attributes.
    void declare(Source source);
    void declare_type(Source source);

    // Clauses.
    void input_stream(Source source);
    void filter(Source source);
    void window(Source source);
    void window_amount(Source source);
    void window_unit(Source source);
    void window_end(Source source);
    void begin_select(Source source);
    void select_all(Source source);
    void alias(Source source);
    void selected(Source source);
    void group_by(Source source);
    void begin_having(Source source);
    void having(Source source);
    void output_stream(Source source);

    // Expressions.
    void number(Source source);
    void string(Source source);
    void constant(Source source, Type type, Value value);
    void qualifier(Source source);
    void attribute(Source source);
    void begin_call(Source source);
    void end_call(Source source);
    void descend(Source source);
    void ascend(Source source);
    void unary(Op op, Source source);
    void binary(Op op, Source source);

private:
    struct Operand {
        Type type;
        Source source;
    };
    struct Call {
        Function function;
        Source source;
        std::size_t first_step;
    };

    std::string name_in(Source source) const;
    void add_attribute(Attributes& to, Attribute attribute, Source source) const;
    std::size_t input_named(Source source) const;
    void push(Step step, Source source);
    Operand pop();
    Expression take_condition();

    std::string_view text_;
    Plan plan_;

    Expression steps_;
    std::vector<Operand> operands_;
    std::optional<Call> call_;
    unsigned depth_ = 0;
    bool is_in_filter_ = true;
    bool is_in_having_ = false;
    bool is_qualified_ = false;
    Source alias_;

    bool is_timed_ = false;
    std::uint64_t amount_ = 0;   // The window's latest number, if no unit has followed it.
    std::uint64_t total_ms_ = 0; // Of those that had one.
};

} // namespace trunkline::gateway::query
