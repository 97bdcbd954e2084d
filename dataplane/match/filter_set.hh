#pragma once

#include "dataplane/match/filter_index.hh"

namespace trunkline::dataplane::selector {

/// An index with the changes made since it was built, so that they hold before the next one is
/// ready. Making one costs in proportion to the changes; a copy shares everything. The rules for
/// matching are FilterIndex's, and sets that share an index share its scratch.
class FilterSet {
public:
    /// Matches nothing.
    FilterSet() = default;

    /// `index` may be null. `added` are interpreted for every frame, and replace what the index has
    /// under their ids. `removed` applies to the index alone.
    FilterSet(std::shared_ptr<const FilterIndex> index, std::vector<FilterEntry> added,
              std::vector<std::uint32_t> removed, std::size_t workers);

    template <typename Visit>
    void for_each_match(std::size_t worker, const Subject& subject, Visit visit) const {
        if (index_) {
            for (const std::uint32_t id : find_indexed(worker, subject, FilterIndex::Wanted::all)) {
                visit(id);
            }
        }
        if (added_) {
            added_->for_each_match(worker, subject, std::move(visit));
        }
    }

    bool any_match(std::size_t worker, const Subject& subject) const {
        return (index_ && !find_indexed(worker, subject, FilterIndex::Wanted::one).empty()) ||
               (added_ && added_->any_match(worker, subject));
    }

private:
    FilterIndex::Ids find_indexed(std::size_t worker, const Subject& subject,
                                  FilterIndex::Wanted wanted) const {
        return index_->find(worker, subject, wanted, hidden_ ? *hidden_ : FilterIndex::Ids());
    }

    std::shared_ptr<const FilterIndex> index_;
    std::shared_ptr<const FilterIndex> added_;
    std::shared_ptr<const std::vector<std::uint32_t>> hidden_; // Sorted ids to skip in `index_`.
};

} // namespace trunkline::dataplane::selector
