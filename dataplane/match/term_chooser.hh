#pragma once

#include "dataplane/match/key.hh"
#include "dataplane/match/program.hh"
#include "dataplane/match/range_index.hh"
#include <map>

namespace trunkline::dataplane::selector {

/// Hyperscan tells fixed strings apart by their last eight bytes, and tries those that agree there
/// one by one. Among 10,000 with a common ending a scan takes 20 us, against 70 ns otherwise.
inline constexpr std::size_t fragment_bytes_max = 8;

/// A test that an index can make for many selectors at once.
struct Term {
    const Node* identifier;
    Value value;                // What it equals. An int is held as a long, which compares alike.
    bool is_fragment = false;   // Then it only contains `value`.
    std::optional<Range> range; // Then it is a number in this, and `value` is not used.

    Key name_key() const { return hash_of(identifier->value.text()); }
    Key key() const;
};

/// Picks the terms by which each of a set of selectors is found, preferring those that the fewest
/// others have.
class TermChooser {
public:
    explicit TermChooser(std::span<const Program* const> programs);

    /// A frame that the selector matches passes at least one of these. None: the selector has no
    /// such terms.
    std::vector<Term> choose(const Program& program) const;

private:
    struct Choice {
        std::vector<Term> terms;
        std::uint64_t cost = 0;
    };

    /// The ends of all the ranges on one name, each sorted.
    struct Ends {
        std::vector<double> lows;
        std::vector<double> highs;
    };

    void count_ranges(const Program& program, const Node& node);
    Choice choose(const Program& program, const Node& node) const;
    Choice choose_for_test(const Program& program, const Node& node) const;
    std::uint64_t cost_of(const Term& term) const;
    std::pair<std::size_t, std::size_t> counters_of(const Term& term) const;

    /// How often each term occurs, as a count-min sketch. That bounds the memory, and a count that
    /// is too high can only make a choice slower, not wrong.
    std::vector<std::uint32_t> uses_;
    std::map<Key, Ends> ends_;
};

} // namespace trunkline::dataplane::selector
