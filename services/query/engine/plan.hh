#pragma once

#include "base/bytes.hh"
#include "base/time.hh"
#include "services/query/engine/aggregate.hh"
#include "wire/call.hh"

#include <stdexcept>

namespace trunkline::gateway::query {

inline constexpr std::size_t text_bytes_max = wire::query_bytes_max;

struct Stream {
    std::string name;
    Attributes attributes;
};

/// A window has a period or a length. Neither means that there is no window.
struct WindowShape {
    bool is_batch = false;
    Duration period{};
    std::size_t length = 0;
};

/// A query that has been parsed and checked.
struct Plan {
    Stream input;
    std::vector<Expression> filters;
    WindowShape window;
    Aggregates aggregates;
    std::vector<Expression> selection; // One for each attribute of the output.
    std::vector<std::size_t> group_by; // Attributes of the input.
    Expression having;                 // Empty if there is none.
    Stream output;
};

/// Its message starts with the place: "column 7: ", or "line 2, column 7: " in a text of several.
class SyntaxError : public std::invalid_argument {
public:
    /// `place` is an empty or longer part of `text`.
    SyntaxError(std::string_view text, std::string_view place, const std::string& problem);
};

/// A list such as `source string, value double`. Throws SyntaxError.
Attributes parse_attributes(std::string_view text);

/// Throws SyntaxError.
Plan parse_query(std::string_view text, Attributes input);

} // namespace trunkline::gateway::query
