#pragma once

#include "dataplane/match/interest.hh"

namespace trunkline::dataplane {

/// Goes through a batch and finds who wants its frames, as far as a budget reaches. It keeps
/// nothing of the interests, so the next turn may bring newer ones.
class Matcher {
public:
    using Group = InterestSet::Group;
    using Match = selector::FilterIndex::Match;

    /// How much a visitor needs to know of each frame.
    enum class Depth : std::uint8_t {
        first,   // The first interest that wants it.
        all,     // Every one.
        filters, // Every one that has a filter.
    };

    /// The interests that count.
    struct Claims {
        Claim strongest = Claim::durable;
        Claim weakest = Claim::drop;
        wire::Scope scope_min = wire::Scope::gateway; // Of the frames that count.

        bool operator==(const Claims&) const = default;
    };

    Matcher(unsigned worker, std::pmr::memory_resource* memory)
        : worker_(worker), progress_(memory), topics_(memory), groups_(memory) {}

    void heed(Claims claims) { claims_ = claims; }
    void reset() {
        offset_ = 0;
        group_.reset();
        progress_.reset();
    }

    /// Calls `visit(topic, group, match, frames)`, where `match` is null if the group takes all.
    /// It stops when that returns false. False if the budget ran out first.
    template <typename Visit>
    bool match(const InterestSet& interests, TenantId tenant, const Batch& batch, Depth depth,
               Budget& budget, Visit visit) {
        while (offset_ < batch.buffer->size) {
            if (budget.is_spent()) {
                return false;
            }
            const Batch::Span span = batch.span_at(offset_);
            budget.spend(interests.find_all(tenant, span.topic, topics_));
            if (gather_groups(span.topic, depth) &&
                !match_span(batch, span, depth, budget, visit)) {
                return false;
            }
            offset_ = std::max(offset_, span.end());
            group_.reset();
            progress_.reset();
        }
        reset();
        return true;
    }

private:
    static constexpr Work work_per_group = 5;
    static constexpr std::uint32_t stopped = UINT32_MAX;

    struct Entry {
        const InterestSet::Topic* topic;
        const Group* group;

        auto key() const { return std::pair(group->key(), topic->digest); }
    };
    using Key = std::pair<std::tuple<Claim, ShardFilter, wire::Scope>, std::uint64_t>;

    /// Those of `topics_` that count, the strongest claims first. False if there are none.
    bool gather_groups(std::string_view name, Depth depth) {
        const wire::Scope scope = wire::scope_of(name);
        groups_.clear();
        for (const InterestSet::Topic* topic : topics_) {
            for (const Group& group : topic->groups) {
                if (group.claim >= claims_.strongest && group.claim <= claims_.weakest &&
                    scope >= std::max(group.scope_min, claims_.scope_min) &&
                    (depth != Depth::filters || group.filters)) {
                    groups_.push_back({topic, &group});
                }
            }
        }
        if (topics_.size() > 1) {
            std::ranges::sort(groups_, {}, &Entry::key);
        }
        return !groups_.empty();
    }

    /// True if the frames themselves make no difference.
    bool is_uniform(Depth depth) const {
        for (const auto& [topic, group] : groups_) {
            if (!group->takes_all || !group->shard.takes_all() ||
                (depth >= Depth::all && group->filters)) {
                return false;
            }
            if (depth < Depth::all) {
                break;
            }
        }
        return true;
    }

    template <typename Visit>
    bool match_span(const Batch& batch, Stretch span, Depth depth, Budget& budget, Visit& visit) {
        const bool is_one_step = !group_ && is_uniform(depth);
        while (offset_ < span.end()) {
            const selector::Subject subject{batch.frame_at(offset_), batch.buffer->next.get()};
            const Stretch frames =
                is_one_step ? span
                            : Stretch{offset_, static_cast<std::uint32_t>(subject.frame.size()), 1};
            if (!match_frames(subject, frames, depth, budget, visit)) {
                return false;
            }
            offset_ = std::max(offset_, frames.end());
            group_.reset();
            if (budget.is_spent() && offset_ < span.end()) {
                return false;
            }
        }
        return true;
    }

    template <typename Visit>
    bool match_frames(const selector::Subject& subject, Stretch frames, Depth depth, Budget& budget,
                      Visit& visit) {
        using Wanted = selector::FilterIndex::Wanted;
        bool is_over = false;
        for (auto entry = groups_.begin(); entry != groups_.end() && !is_over; ++entry) {
            const Group* const group = entry->group;
            const auto found = [&](const Match* match) {
                offset_ = visit(*entry->topic, *group, match, frames) ? offset_ : stopped;
                is_over = depth < Depth::all || offset_ == stopped;
            };
            budget.spend(work_per_group);
            if ((group_ && entry->key() < *group_) || !group->shard.takes(subject.frame)) {
                continue;
            }
            const bool is_resumed = group_ == entry->key();
            if (!is_resumed) {
                progress_.reset();
            }
            if (group->takes_all && (depth < Depth::all || (depth == Depth::all && !is_resumed))) {
                found(nullptr);
            }
            if (!is_over && group->filters &&
                !group->filters->search(worker_, subject,
                                        depth < Depth::all ? Wanted::one : Wanted::all, progress_,
                                        budget, [&](const Match& match) { found(&match); })) {
                group_ = entry->key();
                return false;
            }
        }
        return true;
    }

    unsigned worker_;
    Claims claims_;
    std::uint32_t offset_ = 0;
    std::optional<Key> group_; // Whose filters were cut short.
    selector::Progress progress_;
    // Scratch space for one span.
    InterestSet::Found topics_;
    std::pmr::vector<Entry> groups_;
};

} // namespace trunkline::dataplane
