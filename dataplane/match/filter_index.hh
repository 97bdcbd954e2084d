#pragma once

#include "dataplane/match/filter.hh"

namespace trunkline::dataplane::selector {

/// Several filters may have the same id. It then matches if any of them does.
struct FilterEntry {
    std::uint32_t id;
    std::shared_ptr<const Filter> filter;
};

/// Many filters, arranged so that a frame is tried against few of them. Building one can take a
/// good part of a second, so it is done off the workers and the control core.
///
/// Matching allocates nothing and takes no lock. It writes only to the scratch of `worker`, which
/// is below the count given here: one call at a time for each, so `visit` must not match again.
class FilterIndex {
public:
    /// `interpret` is quick to build, and tries every filter on every frame.
    enum class Method : std::uint8_t { index, interpret };

    FilterIndex(std::vector<FilterEntry> entries, std::size_t workers,
                Method method = Method::index);
    ~FilterIndex();

    /// Calls `visit(id)` once for each id that matches, in no set order.
    template <typename Visit>
    void for_each_match(std::size_t worker, const Subject& subject, Visit visit) const {
        for (const std::uint32_t id : find(worker, subject, Wanted::all, {})) {
            visit(id);
        }
    }

    bool any_match(std::size_t worker, const Subject& subject) const {
        return !find(worker, subject, Wanted::one, {}).empty();
    }

private:
    friend class FilterSet;
    struct Parts;
    using Ids = std::span<const std::uint32_t>;

    enum class Wanted : std::uint8_t { one, all };

    /// `hidden` is sorted. The result is in the worker's scratch.
    Ids find(std::size_t worker, const Subject& subject, Wanted wanted, Ids hidden) const noexcept;

    std::unique_ptr<Parts> parts_;
};

} // namespace trunkline::dataplane::selector
