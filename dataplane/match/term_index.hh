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
        OwnLinesVector<std::uint64_t> last_hit; // By bucket: a value of `search`.
        OwnLinesVector<Bucket> hits;
    };

    /// For each selector, its terms. Their programs must outlive the index.
    explicit TermIndex(std::span<const std::vector<Term>> selectors);

    Scratch make_scratch() const;

    /// Each bucket whose term the frame may pass, once. Valid until the scratch is used again.
    std::span<const Bucket> search(const wire::Frame& frame, Scratch& scratch) const noexcept;

    /// Places in the list that the index was made from.
    std::span<const std::uint32_t> selectors_in(Bucket bucket) const {
        return {selectors_.data() + starts_[bucket], selectors_.data() + starts_[bucket + 1]};
    }

private:
    /// All the terms on one name.
    struct Field {
        Key name;
        std::vector<Type> literal_types;
        std::vector<FragmentScanner::Fragment> fragments; // Their ids are buckets.
        std::optional<FragmentScanner> scanner;
    };

    struct Builder;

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
