#pragma once

#include "dataplane/match/budget.hh"
#include "dataplane/match/filter.hh"
#include <memory_resource>

namespace trunkline::dataplane::selector {

/// Several filters may have the same id. It then matches if any of them does.
struct FilterEntry {
    std::uint32_t id;
    std::shared_ptr<const Filter> filter;
};

/// Where the search of one frame has got to, if a turn was too short for it. It then goes through
/// the filters by their ids, so that it can go on in a newer index.
struct Progress {
    explicit Progress(std::pmr::memory_resource* memory) : body_stream(memory) {}
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;

    void reset() {
        next_id.reset();
        body_offset = 0;
    }

    std::optional<std::uint64_t> next_id;
    std::size_t body_offset = 0; // In the scan for `next_id`'s pattern.
    std::pmr::vector<char> body_stream;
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

    struct Match {
        std::uint32_t id;
        std::uint64_t digest; // Its filter's.
    };
    enum class Wanted : std::uint8_t { one, all };

    /// Calls `visit(id)` once for each id that matches, in no set order.
    template <typename Visit>
    void for_each_match(std::size_t worker, const Subject& subject, Visit visit) const {
        Budget endless{INT64_MAX};
        const Matches matches = *find(worker, subject, Wanted::all, {}, endless, INT64_MAX);
        for (const Match& match : matches) {
            visit(match.id);
        }
    }

    bool any_match(std::size_t worker, const Subject& subject) const {
        Budget endless{INT64_MAX};
        return !find(worker, subject, Wanted::one, {}, endless, INT64_MAX)->empty();
    }

private:
    friend class FilterSet;
    struct Parts;
    using Ids = std::span<const std::uint32_t>;

    using Matches = std::span<const Match>;

    /// `hidden` is sorted. The result is in the worker's scratch. Nothing, if it would take more
    /// than `work_max`.
    std::optional<Matches> find(std::size_t worker, const Subject& subject, Wanted wanted,
                                Ids hidden, Budget& budget, Work work_max) const noexcept;
    /// The first filter with this id or a higher one, or null.
    const FilterEntry* first_from(std::uint64_t id) const;
    /// Tries one such filter. Nothing, if more of the body is left to scan.
    std::optional<bool> try_on(const FilterEntry& entry, std::size_t worker, const Subject& subject,
                               Progress& progress, Budget& budget) const noexcept;

    std::unique_ptr<Parts> parts_;
};

} // namespace trunkline::dataplane::selector
