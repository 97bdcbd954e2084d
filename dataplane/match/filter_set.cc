#include "dataplane/match/filter_set.hh"

#include <algorithm>

namespace trunkline::dataplane::selector {

FilterSet::FilterSet(std::shared_ptr<const FilterIndex> index, std::vector<FilterEntry> added,
                     std::vector<std::uint32_t> removed, std::size_t workers)
    : index_(std::move(index)) {
    for (const FilterEntry& entry : added) {
        removed.push_back(entry.id);
    }
    if (!removed.empty()) {
        std::ranges::sort(removed);
        hidden_ = std::make_shared<std::vector<std::uint32_t>>(std::move(removed));
    }
    if (!added.empty()) {
        added_ = std::make_shared<FilterIndex>(std::move(added), workers,
                                               FilterIndex::Method::interpret);
    }
}

std::optional<std::pair<FilterSet::Matches, FilterSet::Matches>>
FilterSet::find(std::size_t worker, const Subject& subject, FilterIndex::Wanted wanted,
                Budget& budget) const {
    const std::optional<Matches> indexed =
        index_ ? index_->find(worker, subject, wanted, hidden(), budget, work_per_turn) : Matches();
    if (!indexed) {
        return std::nullopt;
    }
    const bool has_enough = wanted == FilterIndex::Wanted::one && !indexed->empty();
    const std::optional<Matches> added =
        added_ && !has_enough ? added_->find(worker, subject, wanted, {}, budget, work_per_turn)
                              : Matches();
    return added ? std::optional(std::pair(*indexed, *added)) : std::nullopt;
}

std::optional<FilterIndex::Match> FilterSet::step(std::size_t worker, const Subject& subject,
                                                  Progress& progress, Budget& budget) const {
    const FilterEntry* const indexed = index_ ? index_->first_from(*progress.next_id) : nullptr;
    const FilterEntry* const added = added_ ? added_->first_from(*progress.next_id) : nullptr;
    const bool is_added = added != nullptr && (indexed == nullptr || added->id <= indexed->id);
    const FilterEntry* const entry = is_added ? added : indexed;
    if (entry == nullptr) {
        progress.reset();
        return std::nullopt;
    }
    if (std::exchange(*progress.next_id, entry->id) != entry->id) {
        progress.body_offset = 0; // The filter whose scan had paused has gone.
    }
    const std::optional<bool> matches =
        !is_added && std::ranges::binary_search(hidden(), entry->id)
            ? false
            : (is_added ? added_ : index_)->try_on(*entry, worker, subject, progress, budget);
    *progress.next_id += matches.has_value() ? 1 : 0;
    return matches == true ? std::optional<FilterIndex::Match>({entry->id, entry->filter->digest()})
                           : std::nullopt;
}

} // namespace trunkline::dataplane::selector
