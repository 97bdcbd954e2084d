#pragma once

#include "wire/printable.hh"

#include <string>
#include <string_view>

namespace trunkline::cli {

bool is_utf8(std::string_view text);

/// Prints one line on standard error.
void tell(std::string_view line);

std::string base64(std::string_view bytes);

} // namespace trunkline::cli
