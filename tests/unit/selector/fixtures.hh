#pragma once

#include "dataplane/match/filter_set.hh"

#include <algorithm>
#include <stdexcept>

namespace trunkline::dataplane::selector {

using Properties = std::vector<wire::Property>;
using Ids = std::vector<std::uint32_t>;

/// A frame whose body has one part in the head's buffer, and any others in a chain.
class TestFrame final : BufferOwner {
public:
    explicit TestFrame(const Properties& properties, std::vector<std::string> body = {""},
                       wire::FrameFields fields = {})
        : parts_(std::move(body)), chain_(parts_.size()) {
        std::vector<std::byte> encoded;
        for (const wire::Property& property : properties) {
            wire::append_property(encoded, property);
        }
        std::size_t body_bytes = 0;
        for (std::size_t i = parts_.size(); i-- > 0;) {
            const auto size = static_cast<std::uint32_t>(parts_[i].size());
            chain_[i] = {reinterpret_cast<std::byte*>(parts_[i].data()),  size, size, 1, this,
                         i + 1 < parts_.size() ? &chain_[i + 1] : nullptr};
            body_bytes += size;
        }
        fields.topic = "topic";
        fields.properties = encoded;
        first_.resize(fields.head_bytes() + parts_[0].size());
        store(fields.write_head(first_.data(), body_bytes), bytes_of(parts_[0]));
    }

    TestFrame(const TestFrame&) = delete;

    ~TestFrame() {
        for (Buffer& buffer : chain_) {
            buffer.next = nullptr;
        }
    }

    Subject subject() const { return {wire::Frame(first_.data()), chain_[0].next.get()}; }

private:
    void reclaim(Buffer& /*buffer*/) override {}

    std::vector<std::string> parts_;
    std::vector<Buffer> chain_;
    std::vector<std::byte> first_;
};

inline std::shared_ptr<const Filter> filter_of(std::string_view selector,
                                               std::string_view body_pattern = {}) {
    const auto [filter, error] = Filter::compile(selector, body_pattern);
    if (!filter) {
        throw std::invalid_argument(std::string(selector) + ": " + error.describe());
    }
    return filter;
}

/// Sorted, with any repeats kept.
template <typename Filters>
Ids matches_of(const Filters& filters, const TestFrame& frame, std::size_t worker = 0) {
    Ids ids;
    filters.for_each_match(worker, frame.subject(), [&](std::uint32_t id) { ids.push_back(id); });
    std::ranges::sort(ids);
    return ids;
}

/// In as many turns as it takes. `turns` gets the work of each.
inline Ids matches_of(const FilterSet& set, const TestFrame& frame, std::size_t worker = 0,
                      FilterIndex::Wanted wanted = FilterIndex::Wanted::all,
                      std::vector<Work>* turns = nullptr) {
    Ids ids;
    Progress progress(std::pmr::get_default_resource());
    for (bool is_done = false; !is_done;) {
        Budget budget{work_per_turn};
        is_done = set.search(worker, frame.subject(), wanted, progress, budget,
                             [&](const FilterIndex::Match& match) { ids.push_back(match.id); });
        if (turns != nullptr) {
            turns->push_back(work_per_turn - budget.left);
        }
    }
    std::ranges::sort(ids);
    return ids;
}

inline std::string repeat(std::string_view text, std::size_t count) {
    std::string all;
    for (std::size_t i = 0; i < count; ++i) {
        all += text;
    }
    return all;
}

} // namespace trunkline::dataplane::selector
