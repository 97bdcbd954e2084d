// Which frame goes to whom, and which go to nobody.

#include "dataplane/match/value.hh"
#include "dataplane/queue/queues.hh"

namespace trunkline::dataplane {
namespace {

constexpr Work work_per_entry = 30;
constexpr Work work_per_selector_node = 20;
constexpr Work work_per_deal = 200;
/// Past it, all groups are dealt afresh.
constexpr std::size_t groups_max = 65536;

struct Grouping {
    std::optional<std::uint64_t> group;
    bool is_last = false;
};

Grouping grouping_of(const wire::Frame& frame) {
    Grouping grouping;
    for (wire::PropertyReader reader(frame.properties());
         const auto property = reader.next_encoded();) {
        if (property->name == wire::group_property) {
            grouping.group = hash_of(text_of(property->value));
        } else if (property->name == wire::group_sequence_property) {
            const auto sequence = selector::Value::of(*property).meeting(selector::Type::int64);
            grouping.is_last = sequence.is_exact() && sequence.exact() < 0;
        }
    }
    return grouping;
}

} // namespace

void Queue::enlist(Dealing& dealing) {
    if (dealing.state == Dealing::State::open && !dealing.waiting.is_linked() &&
        (dealing.has_credit() || !dealing.has_offered || dealing.only_looks()) &&
        (exclusive_ == nullptr || exclusive_ == &dealing || dealing.only_looks()) &&
        queues_.exchange_.is_routed(dealing.run)) {
        turns_.insert(dealing);
    }
}

void Queue::serve(Dealing& dealing, Budget& budget) {
    const auto [entry, is_loading] = next_for(dealing, budget);
    if (entry == nullptr && budget.is_spent()) {
        return;
    }
    dealing.waiting.unlink();
    if (is_loading) {
        return;
    }
    if (entry == nullptr && dealing.only_looks()) {
        tell(dealing, wire::Note::Kind::end);
        end(dealing, 0);
    } else if (entry == nullptr || !dealing.has_credit()) {
        const bool has_more = entry != nullptr;
        if (std::exchange(dealing.has_offered, has_more) != has_more) {
            tell(dealing, has_more ? wire::Note::Kind::offer : wire::Note::Kind::dry);
        }
    } else if (deal(dealing, *entry)) {
        budget.spend(work_per_deal + static_cast<Work>(entry->frame().size() / 8));
        std::get<2>(dealing.turn) = ++deals_;
        enlist(dealing);
    } else {
        has_news_ = true; // The exchange wakes it.
    }
}

// Of the two lines of a priority, the frame that came first.
Line::Next Queue::next_for(Dealing& dealing, Budget& budget) {
    Queued* best = nullptr;
    std::optional<std::uint64_t> unsynced;
    for (auto& [index, line] : lines_) {
        if (best != nullptr && best->line->key.priority != line.key.priority) {
            break;
        }
        if (line.key.is_persistent && queues_.is_draining_ && !dealing.only_looks()) {
            continue;
        }
        const Line::Next next = next_in(line, dealing, budget);
        if (next.is_loading) {
            return next;
        }
        if (next.entry == nullptr && line.unsynced_arrival()) {
            unsynced = std::min(*line.unsynced_arrival(), unsynced.value_or(UINT64_MAX));
        } else if (next.entry != nullptr &&
                   (best == nullptr || next.entry->arrival < best->arrival)) {
            best = next.entry;
        }
    }
    const bool must_wait =
        best != nullptr && !dealing.only_looks() &&
        ((unsynced && *unsynced < best->arrival) || (dealing.has_credit() && !best->line->open()));
    return {must_wait ? nullptr : best, must_wait};
}

Line::Next Queue::next_in(Line& line, Dealing& dealing, Budget& budget) {
    std::uint64_t& cursor = dealing.cursors[line.key.index()];
    for (; !budget.is_spent(); ++cursor) {
        const Line::Next next = line.next(cursor);
        if (next.entry == nullptr || next.entry->arrival > dealing.arrival_max) {
            return {nullptr, next.is_loading};
        }
        Queued& entry = *next.entry;
        cursor = entry.number;
        budget.spend(work_per_entry);
        if (entry.state != Queued::State::ready &&
            (entry.state != Queued::State::dealt || !dealing.only_looks())) {
            continue;
        }
        if (!has_expired(entry)) {
            budget.spend(dealing.filter != nullptr
                             ? work_per_selector_node * std::ssize(dealing.filter->program().nodes)
                             : 0);
            if (is_for(dealing, entry)) {
                return next;
            }
        } else if (entry.state == Queued::State::ready) {
            retire(entry);
        }
    }
    return {.is_loading = true};
}

// A retroactive consumer is told even of a frame that it does not want, which hides older ones.
bool Queue::is_for(const Dealing& dealing, const Queued& entry) const {
    if (dealing.filter != nullptr && dealing.taker.taking.role != wire::Taking::Role::retroactive &&
        !dealing.filter->selects(entry.frame(), entry.deliveries)) {
        return false;
    }
    const auto group = groups_.empty() || dealing.only_looks() || exclusive_ != nullptr
                           ? std::nullopt
                           : grouping_of(entry.frame()).group;
    const auto holder = group ? groups_.find(*group) : groups_.end();
    return holder == groups_.end() || holder->second == dealing.id;
}

bool Queue::deal(Dealing& dealing, Queued& entry) {
    Line& line = *entry.line;
    const bool is_unwanted = dealing.taker.taking.role == wire::Taking::Role::retroactive &&
                             dealing.filter != nullptr && !dealing.filter->selects(entry.frame());
    const auto [group, ends_group] = dealing.only_looks() ? Grouping() : grouping_of(entry.frame());
    const bool begins_group = group && !groups_.contains(*group);
    const wire::Deal terms{dealing.taker.id,
                           dealing.id,
                           dealing.dealt + 1,
                           line.id,
                           entry.number,
                           entry.arrival,
                           entry.deliveries,
                           (is_unwanted ? wire::Deal::unwanted : 0U) |
                               (begins_group ? wire::Deal::first_of_group : 0U) |
                               (line.key.is_persistent ? wire::Deal::stored : 0U)};
    FrameCopy copy(*entry.buffer, entry.offset);
    copy.deal = object_bytes(terms);
    // Those who wait to send may have all of the tenant's memory.
    if (!queues_.exchange_.deal(tenant, dealing.run, copy,
                                dealing.leases.empty() && !dealing.only_looks(), *this)) {
        return false;
    }
    ++dealing.dealt;
    dealing.dealt_bytes += copy.size();
    dealing.cursors[line.key.index()] = entry.number + 1;
    used_at_ = context_.now;
    if (!dealing.only_looks()) {
        entry.state = Queued::State::dealt;
        entry.session = dealing.id;
        entry.sequence = dealing.dealt;
        dealing.leases.push_back(entry);
        line.note_dealt(entry.number);
    }
    if (group) {
        note_group(dealing, *group, ends_group);
    }
    return true;
}

void Queue::note_group(const Dealing& dealing, std::uint64_t group, bool is_last) {
    if (is_last || groups_.size() >= groups_max) {
        is_last ? void(groups_.erase(group)) : groups_.clear();
        rewind();
    }
    if (!is_last) {
        groups_[group] = dealing.id;
    }
}

void Queue::rewind() {
    for (const auto& [index, line] : lines_) {
        on_ready(line, 0);
    }
}

bool Queue::has_expired(const Queued& entry) const {
    return entry.frame().can_expire() && entry.frame().expires_at_ms() <= wall_clock_ms_;
}

// As in ActiveMQ, only persistent frames are worth a place in the dead-letter queue.
void Queue::retire(Queued& entry, std::string_view cause) {
    Line& line = *entry.line;
    const bool is_kept = line.key.is_persistent && name != wire::dead_letter_queue;
    const bool is_expired = entry.buffer && has_expired(entry);
    if (cause.empty()) {
        cause = is_expired ? "it expired" : "a consumer rejected it";
    }
    if (is_kept && (!entry.buffer || !queues_.journal_.bury(tenant, entry, route_, cause))) {
        entry.state = Queued::State::rejected;
        sweep_at_ms_ = 0;
        return;
    }
    if (is_kept) {
        entry.state = Queued::State::leaving;
        context_.counters.dead_letters.add();
    } else {
        context_.counters.frame_drops[is_expired ? FrameDrop::expired : FrameDrop::rejected].add();
        line.settle(entry.number, entry.number + 1);
    }
}

// A deep queue is swept seldom, so that sweeps take a small share of the time.
void Queue::sweep(Budget& budget) {
    constexpr Duration spacing_min = std::chrono::milliseconds(200);
    constexpr Duration spacing_per_frame = std::chrono::microseconds(20);
    if (!sweep_place_ && wall_clock_ms_ >= sweep_at_ms_ &&
        context_.now >= swept_at_ + sweep_spacing_) {
        sweep_place_.emplace(0, 0);
        sweep_at_ms_ = UINT64_MAX;
        sweep_spacing_ = spacing_min;
    }
    while (sweep_place_ && !budget.is_spent()) {
        auto& [index, number] = *sweep_place_;
        const auto line = lines_.lower_bound(index);
        if (line == lines_.end()) {
            sweep_place_.reset();
            swept_at_ = context_.now;
            return;
        }
        number = std::exchange(index, line->first) == line->first ? number : 0;
        const auto [entry, is_loading] = line->second.next(number);
        if (is_loading) {
            return;
        }
        if (entry == nullptr) {
            sweep_place_.emplace(index + 1, 0);
            continue;
        }
        number = entry->number + 1;
        budget.spend(work_per_entry);
        sweep_spacing_ += spacing_per_frame + Duration(20 * entry->frame().size());
        if (entry->state == Queued::State::rejected ||
            (entry->state == Queued::State::ready && has_expired(*entry))) {
            budget.spend(work_per_deal);
            retire(*entry);
        } else if (entry->frame().can_expire()) {
            sweep_at_ms_ = std::min(sweep_at_ms_, entry->frame().expires_at_ms());
        }
    }
}

} // namespace trunkline::dataplane
