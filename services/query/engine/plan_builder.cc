#include "services/query/engine/plan_builder.hh"

#include "base/text/ascii.hh"
#include "base/text/utf8.hh"

#include <algorithm>
#include <charconv>
#include <utility>

namespace trunkline::gateway::query {
namespace {

constexpr std::size_t name_bytes_max = 255;
constexpr std::size_t attributes_max = 64;
constexpr std::size_t aggregates_max = 64;
constexpr unsigned nesting_max = 64;
constexpr std::uint64_t length_max = 1'000'000'000;
constexpr std::uint64_t day_ms = 86'400'000;
constexpr std::uint64_t year_ms = 365 * day_ms;

/// In the order of Function.
constexpr std::array<std::string_view, 6> function_names{"avg", "sum",   "min",
                                                         "max", "count", "stdDev"};
constexpr std::array<std::string_view, 4> window_names{"time", "timeBatch", "length",
                                                       "lengthBatch"};

struct Unit {
    std::string_view shortest;
    std::string_view singular;
    std::uint64_t ms;
};
constexpr std::array<Unit, 8> units{{{"millisec", "millisecond", 1},
                                     {"sec", "second", 1000},
                                     {"min", "minute", 60'000},
                                     {"hour", "hour", 3'600'000},
                                     {"day", "day", day_ms},
                                     {"week", "week", 7 * day_ms},
                                     {"month", "month", 30 * day_ms},
                                     {"year", "year", year_ms}}};

std::optional<std::size_t> find_word(std::span<const std::string_view> words,
                                     std::string_view text) {
    const auto found = std::ranges::find_if(
        words, [&](std::string_view word) { return equals_in_any_case(text, word); });
    return found == words.end() ? std::nullopt : std::optional<std::size_t>(found - words.begin());
}

std::optional<std::size_t> find_attribute(const Attributes& attributes, std::string_view name) {
    const auto found = std::ranges::find(attributes, name, &Attribute::name);
    return found == attributes.end() ? std::nullopt
                                     : std::optional<std::size_t>(found - attributes.begin());
}

/// Of the number that the text starts with. Nothing, if the type cannot hold it.
template <typename Number>
std::optional<Number> read_number(std::string_view text) {
    Number number{};
    return std::from_chars(text.begin(), text.end(), number).ec == std::errc()
               ? std::optional(number)
               : std::nullopt;
}

std::string describe_place(std::string_view text, std::string_view place) {
    const std::string_view before(text.begin(), place.begin());
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    std::string column = "column " + std::to_string(count_characters(line) + 1);
    if (text.find('\n') == std::string_view::npos) {
        return column;
    }
    return "line " + std::to_string(std::ranges::count(before, '\n') + 1) + ", " + column;
}

} // namespace

SyntaxError::SyntaxError(std::string_view text, std::string_view place, const std::string& problem)
    : std::invalid_argument(describe_place(text, place) + ": " + problem) {}

PlanBuilder::PlanBuilder(std::string_view text, Attributes input)
    : text_(text), plan_{.input = {.attributes = std::move(input)}} {
    const std::size_t good = well_formed_bytes(text.substr(0, text_bytes_max));
    if (good < text.size()) {
        refuse(text.substr(good), "expected at most 8 KiB of UTF-8");
    }
}

void PlanBuilder::refuse(Source source, const std::string& problem) const {
    throw SyntaxError(text_, source, problem);
}

std::string PlanBuilder::name_in(Source source) const {
    const Source name = source.starts_with('`') ? source.substr(1, source.size() - 2) : source;
    if (name.size() > name_bytes_max) {
        refuse(source, "a name can have at most 255 bytes");
    }
    return std::string(name);
}

void PlanBuilder::add_attribute(Attributes& to, Attribute attribute, Source source) const {
    if (find_attribute(to, attribute.name)) {
        refuse(source, "there is already an attribute named " + attribute.name);
    }
    if (to.size() == attributes_max) {
        refuse(source, "a stream can have at most 64 attributes");
    }
    to.push_back(std::move(attribute));
}

std::size_t PlanBuilder::input_named(Source source) const {
    const std::string name = name_in(source);
    const auto index = find_attribute(plan_.input.attributes, name);
    if (!index) {
        refuse(source, plan_.input.name + " has no attribute named " + name);
    }
    return *index;
}

void PlanBuilder::declare(Source source) {
    add_attribute(plan_.input.attributes, {name_in(source)}, source);
}

void PlanBuilder::declare_type(Source source) {
    const auto type = find_word(type_names, source);
    if (!type) {
        refuse(source, "expected string, int, long, float, double or bool");
    }
    plan_.input.attributes.back().type = static_cast<Type>(*type);
}

void PlanBuilder::input_stream(Source source) {
    plan_.input.name = name_in(source);
}

void PlanBuilder::filter(Source /*source*/) {
    plan_.filters.push_back(take_condition());
}

void PlanBuilder::window(Source source) {
    const auto kind = find_word(window_names, source);
    if (!kind) {
        refuse(source, "expected time, timeBatch, length or lengthBatch");
    }
    is_timed_ = window_names[*kind].starts_with("time");
    plan_.window.is_batch = window_names[*kind].ends_with("Batch");
}

// One that is too large is held just above every limit, where no unit can make it overflow.
void PlanBuilder::window_amount(Source source) {
    amount_ = std::min(read_number<std::uint64_t>(source).value_or(UINT64_MAX), year_ms + 1);
}

void PlanBuilder::window_unit(Source source) {
    const auto* const unit = std::ranges::find_if(units, [&](const Unit& known) {
        return equals_in_any_case(source, known.shortest) ||
               equals_in_any_case(source, known.singular) ||
               equals_in_any_case(source, std::string(known.singular) + 's');
    });
    if (!is_timed_) {
        refuse(source, "a length is a number of events, and has no unit");
    }
    if (unit == units.end()) {
        refuse(source, "expected millisec, sec, min, hour, day, week, month or year");
    }
    total_ms_ += std::min(std::exchange(amount_, 0), year_ms / unit->ms + 1) * unit->ms;
}

void PlanBuilder::window_end(Source source) {
    const std::uint64_t size = total_ms_ + amount_;
    if (size == 0 || size > (is_timed_ ? year_ms : length_max)) {
        refuse(source, is_timed_ ? "expected a time from 1 millisec to 1 year"
                                 : "expected a length from 1 to 1000000000");
    }
    plan_.window.period = std::chrono::milliseconds(is_timed_ ? size : 0);
    plan_.window.length = is_timed_ ? 0 : size;
}

void PlanBuilder::begin_select(Source /*source*/) {
    is_in_filter_ = false;
}

void PlanBuilder::select_all(Source /*source*/) {
    plan_.output.attributes = plan_.input.attributes;
    for (std::size_t i = 0; i < plan_.input.attributes.size(); ++i) {
        plan_.selection.push_back({{Op::input, plan_.input.attributes[i].type, i}});
    }
}

void PlanBuilder::alias(Source source) {
    alias_ = source;
}

void PlanBuilder::selected(Source source) {
    const Type type = pop().type;
    if (!alias_.empty()) {
        add_attribute(plan_.output.attributes, {name_in(alias_), type}, alias_);
    } else if (steps_.size() == 1 && steps_[0].op == Op::input) {
        add_attribute(plan_.output.attributes, plan_.input.attributes[steps_[0].index], source);
    } else {
        refuse(source, "this needs a name: add 'as NAME'");
    }
    alias_ = {};
    plan_.selection.push_back(std::exchange(steps_, {}));
}

void PlanBuilder::group_by(Source source) {
    is_qualified_ = false;
    if (const std::size_t index = input_named(source);
        std::ranges::count(plan_.group_by, index) == 0) {
        plan_.group_by.push_back(index);
    }
}

void PlanBuilder::begin_having(Source /*source*/) {
    is_in_having_ = true;
}

void PlanBuilder::having(Source /*source*/) {
    plan_.having = take_condition();
}

void PlanBuilder::output_stream(Source source) {
    plan_.output.name = name_in(source);
}

void PlanBuilder::number(Source source) {
    const auto has = [&](const char* letters) {
        return source.find_first_of(letters) != Source::npos;
    };
    if (has("fF")) {
        if (const auto real = read_number<float>(source)) {
            return constant(source, Type::float32, double{*real});
        }
    } else if (has(".eEdD")) {
        if (const auto real = read_number<double>(source)) {
            return constant(source, Type::float64, *real);
        }
    } else if (const auto whole = read_number<std::int64_t>(source)) {
        const bool is_int = !has("lL") && std::in_range<std::int32_t>(*whole);
        return constant(source, is_int ? Type::int32 : Type::int64, *whole);
    }
    refuse(source, "this number is out of range");
}

void PlanBuilder::string(Source source) {
    constant(source, Type::string, std::string(source.substr(1, source.size() - 2)));
}

void PlanBuilder::constant(Source source, Type type, Value value) {
    push({Op::constant, type, 0, std::move(value)}, source);
}

void PlanBuilder::qualifier(Source source) {
    if (name_in(source) != plan_.input.name) {
        refuse(source, "expected " + plan_.input.name + ", the stream that the query reads");
    }
    is_qualified_ = true;
}

void PlanBuilder::attribute(Source source) {
    const bool sees_output = !std::exchange(is_qualified_, false) && is_in_having_ && !call_;
    if (const auto output = find_attribute(plan_.output.attributes, name_in(source));
        output && sees_output) {
        push({Op::output, plan_.output.attributes[*output].type, *output}, source);
    } else {
        const std::size_t input = input_named(source);
        push({Op::input, plan_.input.attributes[input].type, input}, source);
    }
}

void PlanBuilder::begin_call(Source source) {
    const auto function = find_word(function_names, source);
    if (!function) {
        refuse(source, "the only functions are avg, sum, min, max, count and stdDev");
    }
    if (is_in_filter_ || call_) {
        refuse(source, "an aggregate cannot be in a filter or in another aggregate");
    }
    if (plan_.aggregates.size() == aggregates_max) {
        refuse(source, "a query can have at most 64 aggregates");
    }
    call_ = Call{static_cast<Function>(*function), source, steps_.size()};
}

void PlanBuilder::end_call(Source /*source*/) {
    const auto [function, name, first_step] = *std::exchange(call_, std::nullopt);
    Expression argument(steps_.begin() + static_cast<std::ptrdiff_t>(first_step), steps_.end());
    steps_.resize(first_step);
    Type type = argument.empty() ? Type::boolean : pop().type;
    if (function == Function::count) {
        type = Type::int64;
        argument.clear(); // Siddhi counts the events, whatever the argument.
    } else if (!is_number(type)) {
        refuse(name, std::string(name) + " needs a number");
    } else if (function != Function::min && function != Function::max) {
        type = function == Function::sum && is_whole(type) ? Type::int64 : Type::float64;
    }
    push({Op::aggregate, type, plan_.aggregates.size()}, name);
    plan_.aggregates.push_back({function, type, std::move(argument)});
}

void PlanBuilder::descend(Source source) {
    if (++depth_ > nesting_max) {
        refuse(source, "an expression can be nested at most 64 deep");
    }
}

void PlanBuilder::ascend(Source /*source*/) {
    --depth_;
}

void PlanBuilder::unary(Op op, Source source) {
    const Operand operand = pop();
    if (op == Op::minus && !is_number(operand.type)) {
        refuse(source, "cannot negate a " + name_of(operand.type));
    }
    if (op == Op::negation && operand.type != Type::boolean) {
        refuse(source, "'not' needs a bool; put a comparison in parentheses");
    }
    push({op, op == Op::minus ? operand.type : Type::boolean},
         op == Op::is_null ? operand.source : source);
}

void PlanBuilder::binary(Op op, Source source) {
    const Operand right = pop();
    const Operand left = pop();
    const Type type = std::max(left.type, right.type);
    const bool are_numbers = is_number(left.type) && is_number(right.type);
    const bool fits = op >= Op::conjunction
                          ? type == Type::boolean
                          : are_numbers || (op >= Op::equal && left.type == right.type);
    if (!fits) {
        refuse(source,
               "this operator cannot take " + name_of(left.type) + " and " + name_of(right.type));
    }
    steps_.push_back({op, type});
    operands_.push_back({op >= Op::less ? Type::boolean : type, left.source});
}

void PlanBuilder::push(Step step, Source source) {
    operands_.push_back({step.type, source});
    steps_.push_back(std::move(step));
}

PlanBuilder::Operand PlanBuilder::pop() {
    const Operand operand = operands_.back();
    operands_.pop_back();
    return operand;
}

Expression PlanBuilder::take_condition() {
    if (const Operand condition = pop(); condition.type != Type::boolean) {
        refuse(condition.source,
               "expected a condition, but this is of type " + name_of(condition.type));
    }
    return std::exchange(steps_, {});
}

} // namespace trunkline::gateway::query
