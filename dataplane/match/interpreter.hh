#pragma once

#include "dataplane/match/program.hh"
#include "wire/frame.hh"

namespace trunkline::dataplane::selector {

/// Whether the selector is true, rather than false or unknown. The recursion is no deeper than the
/// grammar's limits on nesting and terms allow. `deliveries` are those of a queued frame so far.
bool selects(const ProgramView& program, const wire::Frame& frame,
             unsigned deliveries = 0) noexcept;

/// Of any node, for a frame that has not been dealt. A condition that is unknown is null.
Value value_of(const ProgramView& program, const Node& node, const wire::Frame& frame) noexcept;

/// Of a literal, with any signs before it. Null for every other node.
Value constant_value(const ProgramView& program, const Node& node) noexcept;

Value value_of_identifier(const Node& identifier, const wire::Frame& frame,
                          unsigned deliveries = 0) noexcept;

} // namespace trunkline::dataplane::selector
