#include "dataplane/match/term_chooser.hh"

#include "dataplane/match/interpreter.hh"
#include "dataplane/match/like.hh"

#include <algorithm>

namespace trunkline::dataplane::selector {
namespace {

constexpr std::size_t counters_per_term = 8;
constexpr std::size_t counters_max = 4 * mib;

/// The pieces of text that a match of the pattern must all contain.
std::vector<Term> fragments_of(const Node& identifier, std::string_view pattern) {
    std::vector<Term> fragments;
    while (!pattern.empty()) {
        const std::string_view piece = pattern.substr(0, pattern.find_first_of(wildcards));
        const std::size_t size = std::min(piece.size(), fragment_bytes_max);
        for (std::size_t start = 0; size > 0 && start + size <= piece.size(); ++start) {
            fragments.push_back({&identifier, Value(piece.substr(start, size)), true});
        }
        pattern.remove_prefix(std::min(piece.size() + 1, pattern.size()));
    }
    return fragments;
}

std::vector<Term> equality_of(const Node& identifier, const Node& literal) {
    if (!identifier.is_identifier() || literal.op != Op::literal) {
        return {};
    }
    const Value value = literal.value;
    return {{&identifier, value.is_exact() ? Value(value.exact()) : value}};
}

/// If the node is true, then for IN one of these holds, and for any other all do.
std::vector<Term> terms_of(const Program& program, const Node& node) {
    const Node& left = program.nodes[node.left];
    if (node.op == Op::equal) {
        const Node& right = program.nodes[node.right];
        return left.is_identifier() ? equality_of(left, right) : equality_of(right, left);
    }
    if (node.op == Op::like) {
        const std::string_view pattern = node.value.text();
        if (pattern.find_first_of(wildcards) == std::string_view::npos) {
            return {{&left, node.value}};
        }
        return fragments_of(left, pattern);
    }
    std::vector<Term> terms;
    if (node.op == Op::in) {
        for (const std::string_view choice : program.lists[node.right]) {
            terms.push_back({&left, Value(choice)});
        }
    } else if (node.is_identifier()) {
        terms.push_back({&node, Value(true)});
    }
    return terms;
}

/// What a comparison of a name with a number asks of the name.
std::optional<Term> range_of(const Program& program, const Node& node) {
    if (node.op < Op::less || node.op > Op::greater_or_equal) {
        return std::nullopt;
    }
    const bool is_name_first = program.nodes[node.left].is_identifier();
    const Node& name = program.nodes[is_name_first ? node.left : node.right];
    const Node& other = program.nodes[is_name_first ? node.right : node.left];
    const std::optional<Range> bound = Range::around(constant_value(program.view(), other));
    if (!name.is_identifier() || !bound) {
        return std::nullopt;
    }
    const bool is_upper = (node.op <= Op::less_or_equal) == is_name_first;
    return Term{.identifier = &name,
                .range = is_upper ? Range{.high = bound->high} : Range{.low = bound->low}};
}

/// The parts of a condition that must all hold, with the comparisons on each name as one range.
struct Conjuncts {
    std::vector<Term> ranges;
    std::vector<const Node*> others;

    Conjuncts(const Program& program, const Node& node) { add(program, node); }

    void add(const Program& program, const Node& node) {
        if (node.op == Op::conjunction) {
            add(program, program.nodes[node.left]);
            add(program, program.nodes[node.right]);
        } else if (const std::optional<Term> term = range_of(program, node); !term) {
            others.push_back(&node);
        } else if (const auto same = std::ranges::find(ranges, term->name_key(), &Term::name_key);
                   same == ranges.end()) {
            ranges.push_back(*term);
        } else {
            same->range = Range{std::max(same->range->low, term->range->low),
                                std::min(same->range->high, term->range->high)};
        }
    }
};

/// Joins the alternatives that overlap, so that a frame finds its selector once.
void join_ranges(std::vector<Term>& terms) {
    const auto ranges = std::ranges::partition(terms, [](const Term& term) { return !term.range; });
    std::ranges::sort(ranges, {},
                      [](const Term& term) { return std::pair(term.name_key(), term.range->low); });
    std::vector<Term> joined(terms.begin(), ranges.begin());
    for (const Term& term : ranges) {
        Term* const last = joined.empty() ? nullptr : &joined.back();
        if (last != nullptr && last->range && last->name_key() == term.name_key() &&
            last->range->high >= term.range->low) {
            last->range->high = std::max(last->range->high, term.range->high);
        } else {
            joined.push_back(term);
        }
    }
    terms = std::move(joined);
}

template <typename Visit>
void for_each_term(std::span<const Program* const> programs, Visit visit) {
    for (const Program* program : programs) {
        for (const Node& node : program->nodes) {
            std::ranges::for_each(terms_of(*program, node), visit);
        }
    }
}

} // namespace

Key Term::key() const {
    // No literal is untyped, so a fragment's key differs from that of an equal string.
    return equality_key(name_key(), is_fragment ? Type::untyped : value.type(), value);
}

TermChooser::TermChooser(std::span<const Program* const> programs) {
    std::size_t terms = 0;
    for_each_term(programs, [&](const Term&) { ++terms; });
    uses_.resize(std::bit_ceil(std::min(terms * counters_per_term, counters_max)));
    for_each_term(programs, [&](const Term& term) {
        const auto [first, second] = counters_of(term);
        ++uses_[first];
        ++uses_[second];
    });
    for (const Program* program : programs) {
        if (!program->nodes.empty()) {
            count_ranges(*program, program->nodes.back());
        }
    }
    for (auto& [name, ends] : ends_) {
        std::ranges::sort(ends.lows);
        std::ranges::sort(ends.highs);
    }
}

void TermChooser::count_ranges(const Program& program, const Node& node) {
    const Conjuncts conjuncts(program, node);
    for (const Term& term : conjuncts.ranges) {
        ends_[term.name_key()].lows.push_back(term.range->low);
        ends_[term.name_key()].highs.push_back(term.range->high);
    }
    for (const Node* other : conjuncts.others) {
        if (other->op == Op::disjunction) {
            count_ranges(program, program.nodes[other->left]);
            count_ranges(program, program.nodes[other->right]);
        }
    }
}

std::vector<Term> TermChooser::choose(const Program& program) const {
    if (program.nodes.empty()) {
        return {};
    }
    std::vector<Term> terms = choose(program, program.nodes.back()).terms;
    join_ranges(terms);
    return terms;
}

TermChooser::Choice TermChooser::choose(const Program& program, const Node& node) const {
    const Conjuncts conjuncts(program, node);
    Choice best;
    const auto consider = [&best](Choice choice) {
        if (best.terms.empty() || (!choice.terms.empty() && choice.cost < best.cost)) {
            best = std::move(choice);
        }
    };
    for (const Node* other : conjuncts.others) {
        consider(choose_for_test(program, *other));
    }
    for (const Term& range : conjuncts.ranges) {
        consider({{range}, cost_of(range)});
    }
    return best;
}

TermChooser::Choice TermChooser::choose_for_test(const Program& program, const Node& node) const {
    if (node.op == Op::disjunction) {
        Choice left = choose(program, program.nodes[node.left]);
        Choice right = choose(program, program.nodes[node.right]);
        if (left.terms.empty() || right.terms.empty()) {
            return {};
        }
        left.terms.insert(left.terms.end(), right.terms.begin(), right.terms.end());
        left.cost += right.cost;
        return left;
    }

    Choice choice{terms_of(program, node)};
    if (node.op == Op::like && !choice.terms.empty()) {
        // Of equally rare fragments the first ends in what makes it rare, which suits Hyperscan.
        choice.terms = {
            std::ranges::min(choice.terms, {}, [&](const Term& term) { return cost_of(term); })};
    }
    for (const Term& term : choice.terms) {
        choice.cost += cost_of(term);
    }
    return choice;
}

// Among equally rare terms, an equality beats a fragment, and a longer fragment a shorter one.
std::uint64_t TermChooser::cost_of(const Term& term) const {
    constexpr std::uint64_t use_cost = fragment_bytes_max + 1;
    if (term.range) {
        // As common as the ranges that it meets, and vaguer than any other term.
        const auto& [lows, highs] = ends_.at(term.name_key());
        const auto met = (std::ranges::upper_bound(lows, term.range->high) - lows.begin()) -
                         (std::ranges::lower_bound(highs, term.range->low) - highs.begin());
        return (std::max<std::int64_t>(met, 0) + 1) * use_cost;
    }
    const std::uint64_t vagueness = term.is_fragment ? use_cost - term.value.text().size() : 0;
    const auto [first, second] = counters_of(term);
    return std::min(uses_[first], uses_[second]) * use_cost + vagueness;
}

std::pair<std::size_t, std::size_t> TermChooser::counters_of(const Term& term) const {
    const Key key = term.key();
    const std::size_t mask = uses_.size() - 1;
    return {key & mask, (key >> 32U) & mask};
}

} // namespace trunkline::dataplane::selector
