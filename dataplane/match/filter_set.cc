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

} // namespace trunkline::dataplane::selector
