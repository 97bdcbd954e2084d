#pragma once

#include "dataplane/match/filter_index.hh"
#include <algorithm>

namespace trunkline::dataplane::selector {

/// An index with the changes made since it was built, so that they hold before the next one is
/// ready. Making one costs in proportion to the changes; a copy shares everything. The rules for
/// matching are FilterIndex's, and sets that share an index share its scratch.
class FilterSet {
public:
    /// Matches nothing.
    FilterSet() = default;

    /// `index` may be null. `added` are interpreted for every frame, and replace what the index has
    /// under their ids. `removed` applies to the index alone. No two filters may share an id.
    FilterSet(std::shared_ptr<const FilterIndex> index, std::vector<FilterEntry> added,
              std::vector<std::uint32_t> removed, std::size_t workers);

    /// Calls `visit(match)` once for each filter that matches, or for the first. False if the
    /// budget ran out before that: call it again with the same frame and progress.
    template <typename Visit>
    bool search(std::size_t worker, const Subject& subject, FilterIndex::Wanted wanted,
                Progress& progress, Budget& budget, Visit visit) const {
        if (!progress.next_id) {
            if (const auto found = find(worker, subject, wanted, budget)) {
                std::ranges::for_each(found->first, visit);
                std::ranges::for_each(found->second, visit);
                return true;
            }
            progress.next_id = 0;
        }
        while (progress.next_id && !budget.is_spent()) {
            if (const std::optional<FilterIndex::Match> match =
                    step(worker, subject, progress, budget)) {
                visit(*match);
                if (wanted == FilterIndex::Wanted::one) {
                    progress.reset();
                }
            }
        }
        return !progress.next_id;
    }

private:
    using Matches = FilterIndex::Matches;

    FilterIndex::Ids hidden() const { return hidden_ ? *hidden_ : FilterIndex::Ids(); }
    std::optional<std::pair<Matches, Matches>> find(std::size_t worker, const Subject& subject,
                                                    FilterIndex::Wanted wanted,
                                                    Budget& budget) const;
    std::optional<FilterIndex::Match> step(std::size_t worker, const Subject& subject,
                                           Progress& progress, Budget& budget) const;

    std::shared_ptr<const FilterIndex> index_;
    std::shared_ptr<const FilterIndex> added_;
    std::shared_ptr<const std::vector<std::uint32_t>> hidden_; // Sorted ids to skip in `index_`.
};

} // namespace trunkline::dataplane::selector
