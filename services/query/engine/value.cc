#include "services/query/engine/value.hh"

#include <cmath>

namespace trunkline::gateway::query {

double as_real(const Value& number, Type type) {
    const auto* const whole = std::get_if<std::int64_t>(&number);
    if (whole == nullptr) {
        return std::get<double>(number);
    }
    return type == Type::float32 ? static_cast<float>(*whole) : static_cast<double>(*whole);
}

Value whole_value(std::uint64_t bits, Type type) {
    return type == Type::int32 ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits);
}

Value real_value(double number, Type type) {
    const double rounded = type == Type::float32 ? static_cast<float>(number) : number;
    return std::isfinite(rounded) ? Value(rounded) : Value();
}

} // namespace trunkline::gateway::query
