#include "dataplane/match/value.hh"

#include "base/text/ascii.hh"
#include "base/text/decimal.hh"

namespace trunkline::dataplane::selector {
namespace {

Value read_boolean(std::string_view text) {
    const bool is_true = equals_in_any_case(text, "true");
    return is_true || equals_in_any_case(text, "false") ? Value(is_true) : Value::mismatch();
}

template <typename Number>
Value read_whole(std::string_view text) {
    const std::optional<Number> number = parse_decimal<Number>(text);
    return number ? Value(*number) : Value::mismatch();
}

Value read_number(std::string_view text, Type wanted) {
    // from_chars() refuses a plus sign, and would take "inf" and "nan".
    const std::size_t start = text.starts_with('+') || text.starts_with('-') ? 1 : 0;
    if (start == text.size() ||
        !(text[start] == '.' || (text[start] >= '0' && text[start] <= '9'))) {
        return Value::mismatch();
    }
    text.remove_prefix(text.starts_with('+') ? 1 : 0);

    Value number;
    if (wanted == Type::float32) {
        number = read_whole<float>(text);
    } else if (wanted != Type::float64) {
        number = read_whole<std::int64_t>(text);
    }
    return number.is_number() ? number : read_whole<double>(text);
}

} // namespace

Value Value::converted(Type other) const {
    if (type_ == Type::untyped) {
        if (other >= Type::int32) {
            return read_number(text(), other);
        }
        return other == Type::boolean ? read_boolean(text()) : Value(text());
    }
    if (!is_number() || other < type_) {
        return *this;
    }
    if (other == Type::int64) {
        return Value(exact_);
    }
    if (other == Type::float32) {
        return Value(static_cast<float>(exact_));
    }
    return Value(is_exact() ? static_cast<double>(exact_) : approximate_);
}

} // namespace trunkline::dataplane::selector
