#pragma once

#include <string>
#include <string_view>

namespace trunkline {

/// Writes control characters, Unicode's line breaks and changes of direction, and bytes that are
/// not UTF-8 as \xNN, so that a name which someone else chose cannot steer a terminal or forge a
/// line.
std::string printable(std::string_view text);

/// As \xNN.
std::string hex_escape(unsigned char byte);

} // namespace trunkline
