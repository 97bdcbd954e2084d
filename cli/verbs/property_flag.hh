#pragma once

#include <trunkline/client.hh>

namespace trunkline::cli {

/// Parses NAME=VALUE or NAME:TYPE=VALUE into views of `flag`. Throws std::invalid_argument.
client::Property parse_property(std::string_view flag);

} // namespace trunkline::cli
