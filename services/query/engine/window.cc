#include "services/query/engine/window.hh"

#include <list>
#include <map>
#include <optional>

namespace trunkline::gateway::query {
namespace {

/// What the allocator and a container's links add to an entry, roughly.
constexpr std::size_t overhead_bytes = 64;

std::size_t footprint(const Row& row) {
    std::size_t bytes = sizeof(Row) + overhead_bytes + row.size() * sizeof(Value);
    for (const Value& value : row) {
        const auto* const text = std::get_if<std::string>(&value);
        bytes += text != nullptr ? text->capacity() : 0;
    }
    return bytes;
}

/// What the kinds of window share: the groups' keys, and the bounds.
class BoundedWindow : public Window {
public:
    BoundedWindow(const Plan& plan, Limits limits, Skips& skips, Tallies& due)
        : plan_(plan), limits_(limits), skips_(skips), due_(due),
          summaries_bytes_(sizeof(Summaries) + overhead_bytes +
                           plan.aggregates.size() * sizeof(Summary)) {}

    std::size_t memory_bytes() const override { return bytes_; }

protected:
    Row key_of(const Event& event) const {
        Row key;
        key.reserve(plan_.group_by.size());
        for (const std::size_t index : plan_.group_by) {
            key.push_back(event.values[index]);
        }
        return key;
    }

    /// Counts an event as skipped if the window would then pass a bound.
    bool fits(std::size_t groups, std::size_t bytes) {
        if (groups > limits_.groups_max || bytes > limits_.memory_bytes) {
            skips_[groups > limits_.groups_max ? Skip::too_many_groups : Skip::window_full].add();
            return false;
        }
        return true;
    }

    const Plan& plan_;
    const Limits limits_;
    Skips& skips_;
    Tallies& due_;
    const std::size_t summaries_bytes_;
    std::size_t bytes_ = 0;
};

/// No window: each event gives a result, over all of its group's events so far.
class EndlessWindow final : public BoundedWindow {
public:
    using BoundedWindow::BoundedWindow;

    void add(Tally tally, Time /*now*/) override {
        if (plan_.aggregates.empty() || add_to_group(tally)) {
            tally.event.is_partial |= has_gap_;
            due_.push_back(std::move(tally));
        }
    }

    void note_gap(Time /*now*/) override { has_gap_ = !plan_.aggregates.empty(); }
    std::size_t groups() const override { return totals_.size(); }

private:
    bool add_to_group(Tally& tally) {
        Row key = key_of(tally.event);
        if (const auto found = totals_.find(key); found != totals_.end()) {
            merge(plan_.aggregates, found->second, tally.summaries);
            tally.summaries = found->second;
            return true;
        }
        const std::size_t bytes = bytes_ + footprint(key) + summaries_bytes_;
        if (!fits(groups() + 1, bytes)) {
            return false;
        }
        bytes_ = bytes;
        totals_.emplace(std::move(key), tally.summaries);
        return true;
    }

    std::map<Row, Summaries> totals_;
    bool has_gap_ = false;
};

/// timeBatch and lengthBatch. It keeps each group's last event, or else, if the query neither
/// groups nor aggregates, every event.
class BatchWindow final : public BoundedWindow {
public:
    using BoundedWindow::BoundedWindow;

    // A skipped event counts towards the length too, or a full batch would never close.
    void add(Tally tally, Time now) override {
        keep(std::move(tally));
        if (plan_.window.length == 0) {
            closes_at_ = closes_at_.value_or(now + plan_.window.period);
        } else if (++arrivals_ == plan_.window.length) {
            close();
        }
    }

    void advance(Time now) override {
        if (closes_at_ && now >= *closes_at_) {
            const Duration period = plan_.window.period;
            *closes_at_ += ((now - *closes_at_) / period + 1) * period;
            close();
        }
    }

    void note_gap(Time /*now*/) override { has_gap_ = !plan_.aggregates.empty(); }

    Time deadline() const override { return kept_.empty() ? never : closes_at_.value_or(never); }
    std::size_t groups() const override { return places_.size(); }

private:
    void keep(Tally tally) {
        const bool has_groups = !plan_.aggregates.empty() || !plan_.group_by.empty();
        Row key = key_of(tally.event);
        std::size_t bytes = bytes_ + footprint(tally.event.values);
        if (const auto found = places_.find(key); found != places_.end()) {
            Tally& kept = kept_[found->second];
            bytes -= footprint(kept.event.values);
            if (fits(groups(), bytes)) {
                bytes_ = bytes;
                kept.event = std::move(tally.event);
                merge(plan_.aggregates, kept.summaries, tally.summaries);
            } else {
                note_gap({});
            }
            return;
        }
        bytes += has_groups ? footprint(key) + summaries_bytes_ : 0;
        if (fits(has_groups ? groups() + 1 : 0, bytes)) {
            bytes_ = bytes;
            if (has_groups) {
                places_.emplace(std::move(key), kept_.size());
            }
            kept_.push_back(std::move(tally));
        }
    }

    void close() {
        for (; !kept_.empty(); kept_.pop_front()) {
            kept_.front().event.is_partial |= has_gap_;
            due_.push_back(std::move(kept_.front()));
        }
        has_gap_ = false;
        places_.clear();
        bytes_ = arrivals_ = 0;
    }

    Tallies kept_; // In the order of their groups' first events.
    std::map<Row, std::size_t> places_;
    std::size_t arrivals_ = 0;
    bool has_gap_ = false;
    std::optional<Time> closes_at_; // The first event sets the beat, as in Siddhi.
};

/// A queue of summaries that knows their total, in constant time on average. It is two stacks: each
/// older entry holds the total from itself to the last of the older ones, and each newer one just
/// itself.
class SummaryQueue {
public:
    bool empty() const { return older_.empty() && newer_.empty(); }

    void push(const Aggregates& aggregates, Summaries summaries) {
        if (newer_.empty()) {
            newer_total_ = summaries;
        } else {
            merge(aggregates, newer_total_, summaries);
        }
        newer_.push_back(std::move(summaries));
    }

    void pop(const Aggregates& aggregates) {
        if (older_.empty()) {
            older_.swap(newer_);
            for (auto entry = std::prev(older_.end()); entry != older_.begin(); --entry) {
                merge(aggregates, *std::prev(entry), *entry);
            }
        }
        older_.pop_front();
    }

    /// It must not be empty.
    Summaries total(const Aggregates& aggregates) const {
        Summaries sum = older_.empty() ? newer_total_ : older_.front();
        if (!older_.empty() && !newer_.empty()) {
            merge(aggregates, sum, newer_total_);
        }
        return sum;
    }

private:
    std::list<Summaries> older_;
    std::list<Summaries> newer_;
    Summaries newer_total_;
};

/// time and length. Each event gives a result, over those of its group that are in the window.
class SlidingWindow final : public BoundedWindow {
public:
    using BoundedWindow::BoundedWindow;

    // At a bound the oldest events leave early. Refusing new ones would freeze a length window.
    void add(Tally tally, Time now) override {
        if (plan_.window.length > 0 && members_.size() == plan_.window.length) {
            remove_oldest();
        }
        const auto [group, is_new] = groups_.try_emplace(key_of(tally.event));
        bytes_ += member_bytes() + (is_new ? group_bytes(group->first) : 0);
        group->second.push(plan_.aggregates, std::move(tally.summaries));
        members_.push_back({now, group});
        while (members_.size() > 1 && !fits(groups(), bytes_)) {
            tally.event.is_partial = true;
            partial_until_ =
                std::max(partial_until_, members_.front().arrival + plan_.window.period);
            remove_oldest();
        }
        tally.event.is_partial |= now < partial_until_ || partial_results_ > 0;
        partial_results_ -= partial_results_ > 0 ? 1 : 0;
        due_.push_back({std::move(tally.event), group->second.total(plan_.aggregates)});
    }

    void advance(Time now) override {
        while (first_expiry() <= now) {
            remove_oldest();
        }
    }

    void note_gap(Time now) override {
        partial_until_ = now + plan_.window.period;
        partial_results_ = std::max<std::size_t>(plan_.window.length, 1) - 1;
    }

    // An expiry gives no result and only frees memory, so many can share a wake-up.
    Time deadline() const override {
        return first_expiry() == never ? never : first_expiry() + std::chrono::seconds(1);
    }

    std::size_t groups() const override { return groups_.size(); }

private:
    using Groups = std::map<Row, SummaryQueue>;
    struct Member {
        Time arrival;
        Groups::iterator group;
    };

    std::size_t member_bytes() const { return sizeof(Member) + summaries_bytes_; }
    std::size_t group_bytes(const Row& key) const {
        return footprint(key) + sizeof(SummaryQueue) + summaries_bytes_;
    }

    Time first_expiry() const {
        return members_.empty() || plan_.window.length > 0
                   ? never
                   : members_.front().arrival + plan_.window.period;
    }

    void remove_oldest() {
        const auto group = members_.front().group;
        members_.pop_front();
        group->second.pop(plan_.aggregates);
        bytes_ -= member_bytes();
        if (group->second.empty()) {
            bytes_ -= group_bytes(group->first);
            groups_.erase(group);
        }
    }

    Groups groups_;
    std::deque<Member> members_;
    Time partial_until_{};
    std::size_t partial_results_ = 0; // Still to come, from a window with a length.
};

} // namespace

std::unique_ptr<Window> Window::make(const Plan& plan, Limits limits, Skips& skips, Tallies& due) {
    const WindowShape& shape = plan.window;
    if (shape.is_batch) {
        return std::make_unique<BatchWindow>(plan, limits, skips, due);
    }
    // Without an aggregate, nothing could tell what a sliding window holds.
    if (plan.aggregates.empty() || (shape.length == 0 && shape.period == Duration::zero())) {
        return std::make_unique<EndlessWindow>(plan, limits, skips, due);
    }
    return std::make_unique<SlidingWindow>(plan, limits, skips, due);
}

} // namespace trunkline::gateway::query
