#pragma once

#include <string>
#include <string_view>

namespace trunkline::cli {

bool is_utf8(std::string_view text);

/// Writes control characters and bytes that are not UTF-8 as \xNN, so that a name which someone
/// else chose cannot steer the terminal or forge a line.
std::string printable(std::string_view text);

/// Prints one line on standard error.
void tell(std::string_view line);

std::string base64(std::string_view bytes);

} // namespace trunkline::cli
