#pragma once

#include "dataplane/match/program.hh"

#include <string>

namespace trunkline::dataplane::selector {

/// Of parentheses, NOT and signs, one inside another.
inline constexpr std::size_t nesting_max = 64;
/// Identifiers and literals, other than the strings of IN and LIKE.
inline constexpr std::size_t terms_max = 1024;

struct SyntaxError {
    const char* place; // In the selector, or at its end.
    std::string message;
};

/// Throws SyntaxError.
Program parse(std::string_view selector);

} // namespace trunkline::dataplane::selector
