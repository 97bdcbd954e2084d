#pragma once

#include <nlohmann/json.hpp>

namespace trunkline::cli {

using Json = nlohmann::ordered_json;

/// One line. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_line(const Json& value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace).append("\n");
}

} // namespace trunkline::cli
