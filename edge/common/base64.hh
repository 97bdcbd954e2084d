#pragma once

#include <optional>
#include <string>

namespace trunkline::edge {

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

} // namespace trunkline::edge
