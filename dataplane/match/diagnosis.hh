#pragma once

// Says why a selector does not pass a frame. It allocates, so it is not for workers.

#include "dataplane/match/program.hh"
#include "wire/frame.hh"

#include <string>

namespace trunkline::dataplane::selector {

/// A comparison or other test that keeps a selector from being true. Long texts are abridged.
struct FailedTerm {
    struct Identifier {
        std::string name;
        std::string_view type; // As `pub --property` has them, "untyped", or "missing".
        std::string value;
        std::string finding; // Such as "floor is the string '3', not a number".
    };

    std::string text;                    // In a selector's syntax. BETWEEN is its two comparisons.
    std::vector<Identifier> identifiers; // The first few in it.

    std::string describe() const;
};

inline constexpr std::size_t failed_terms_max = 4;

/// Empty if the selector passes the frame. Of an AND it gives the first side that fails, and of an
/// OR both. It takes about as long as matching.
std::vector<FailedTerm> failed_terms(const Program& program, const wire::Frame& frame);

/// Cuts it between characters, and ends it with "...", if it has more than `bytes_max`.
std::string abridged(std::string_view text, std::size_t bytes_max);

} // namespace trunkline::dataplane::selector
