#pragma once

#include "base/memory/own_lines.hh"
#include "dataplane/match/hyperscan.hh"
#include "dataplane/match/key_table.hh"
#include "dataplane/match/term_chooser.hh"

namespace trunkline::dataplane::selector {

/// Finds the selectors that a frame may match. It can name too many, but never too few.
class TermIndex {
public:
    /// The selectors that share a term.
    using Bucket = std::uint32_t;

    /// What one worker writes during a search.
    struct Scratch {
        ScanScratch scan;
        std::uint64_t search = 0;
        OwnLinesVector<std::uint64_t> last_hit;    // By bucket: a value of `search`.
        OwnLinesVector<std::uint64_t> last_number; // The same, by field.
        OwnLinesVector<Bucket> hits;
        OwnLinesVector<std::pair<const RangeIndex*, Range>> numbers; // The frame's, by field.
    };

    /// For each selector, its terms. Their programs must outlive the index.
    explicit TermIndex(std::span<const std::vector<Term>> selectors);

    Scratch make_scratch() const;

    /// Calls `visit` until it returns true, and says whether it did. It is given places in the list
    /// that the index was made from, and may be given one more than once.
    template <typename Visit>
    bool any_candidate(const wire::Frame& frame, Scratch& scratch, Visit visit) const {
        search(frame, scratch);
        for (const Bucket bucket : scratch.hits) {
            if (std::any_of(selectors_.begin() + starts_[bucket],
                            selectors_.begin() + starts_[bucket + 1], visit)) {
                return true;
            }
        }
        return std::ranges::any_of(scratch.numbers, [&](const auto& number) {
            return number.first->any_meeting(number.second, visit);
        });
    }

private:
    /// All the terms on one name.
    struct Field {
        Key name;
        std::vector<Type> literal_types;
        std::vector<FragmentScanner::Fragment> fragments; // Their ids are buckets.
        std::optional<FragmentScanner> scanner;
        RangeIndex ranges;
    };

    struct Builder;

    void search(const wire::Frame& frame, Scratch& scratch) const noexcept;
    void probe(const Field& field, Value value, Scratch& scratch) const;

    std::vector<Field> fields_;
    KeyTable fields_by_name_;
    // JMS headers, which have a value even without a property.
    std::vector<std::pair<const Node*, std::uint32_t>> header_fields_;
    KeyTable buckets_by_value_;
    std::vector<std::uint32_t> starts_; // Of each bucket in `selectors_`, then the end.
    std::vector<std::uint32_t> selectors_;
};

} // namespace trunkline::dataplane::selector
