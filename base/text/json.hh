#pragma once

#include <nlohmann/json.hpp>

#include <cmath>

namespace trunkline {

using Json = nlohmann::ordered_json;

/// Topics and what peers say need not be UTF-8.
inline std::string dump(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline double rounded(double value, int decimals) {
    const double scale = std::pow(10, decimals);
    return std::round(value * scale) / scale;
}

} // namespace trunkline
