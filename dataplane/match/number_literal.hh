#pragma once

#include "dataplane/match/value.hh"

namespace trunkline::dataplane::selector {

// These take a literal that the grammar has accepted, with its minus sign if it has one. They throw
// SyntaxError for one that has no value.

Value exact_literal(std::string_view source);
Value approximate_literal(std::string_view source);

} // namespace trunkline::dataplane::selector
