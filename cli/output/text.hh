#pragma once

#include "base/text/printable.hh"
#include "base/text/utf8.hh"

#include <string>
#include <string_view>

namespace trunkline::cli {

/// Prints one line on standard error.
void tell(std::string_view line);

} // namespace trunkline::cli
