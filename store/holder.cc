#include "store/holder.hh"

#include <cassert>

namespace trunkline::storage {
namespace {

/// Past it, a settlement that would make one more is ignored, and its frames come again, marked.
constexpr std::size_t settled_ranges_max = 1U << 20U;
constexpr std::size_t marks_max = 16384;

/// As if the portion's frames were all alike.
double part_before(const Holder::Portion& portion, std::uint64_t number) {
    return static_cast<double>(std::clamp(number, portion.first, portion.end) - portion.first) /
           static_cast<double>(portion.end - portion.first);
}

} // namespace

std::uint64_t Holder::frames() const {
    std::uint64_t count = end - first_kept();
    for (const auto& [from, until] : settled) {
        count -= std::max(until, first_kept()) - std::max(from, first_kept());
    }
    return count;
}

std::uint64_t Holder::oldest_ms() const {
    if (portions.empty()) {
        return 0;
    }
    const Portion& oldest = portions.front();
    return oldest.oldest_ms +
           static_cast<std::uint64_t>(part_before(oldest, first_kept()) *
                                      static_cast<double>(oldest.newest_ms - oldest.oldest_ms));
}

std::uint64_t Holder::unsettled_in(std::uint64_t from, std::uint64_t until) const {
    std::uint64_t count = 0;
    for (from = std::max(from, first_kept()); from < std::min(until, end);) {
        const auto [run_first, run_end] = unsettled_from(from);
        count += std::min(run_end, until) - std::min(run_first, std::min(run_end, until));
        from = run_end;
    }
    return count;
}

void Holder::add(Portion part) {
    part.unsettled = unsettled_in(part.first, part.end);
    if (part.unsettled == 0 || (!portions.empty() && part.first < portions.back().end)) {
        return;
    }
    if (portions.empty() || portions.back().segment != part.segment) {
        bytes += portions.emplace_back(part).live_bytes();
        return;
    }
    Portion& last = portions.back();
    bytes -= last.live_bytes();
    // Numbers between the two were in a damaged record, and are settled like any others.
    last.unsettled += unsettled_in(last.end, part.end);
    last.end = part.end;
    last.bytes += part.bytes;
    last.newest_ms = std::max(last.newest_ms, part.newest_ms);
    bytes += last.live_bytes();
}

void Holder::drop_until(std::uint64_t portion_end) {
    for (dropped_until = portion_end; !portions.empty() && portions.front().end <= portion_end;
         portions.pop_front()) {
        bytes -= portions.front().live_bytes();
    }
}

void Holder::settle(std::uint64_t from, std::uint64_t until) {
    from = std::max(from, first);
    until = std::min(until, end);
    if (from >= until) {
        return;
    }
    if (settled.size() >= settled_ranges_max && from > first &&
        unsettled_in(from - 1, until + 1) == until - from + (until < end ? 2 : 1)) {
        handed_until = std::max(handed_until, until);
        return;
    }
    for (auto portion = std::ranges::upper_bound(portions, from, {}, &Portion::end);
         portion != portions.end() && portion->first < until;) {
        bytes -= portion->live_bytes();
        portion->unsettled -=
            unsettled_in(std::max(from, portion->first), std::min(until, portion->end));
        assert(portion->unsettled <= portion->end - portion->first);
        bytes += portion->live_bytes();
        portion = portion->unsettled == 0 ? portions.erase(portion) : std::next(portion);
    }
    auto next = settled.lower_bound(from);
    if (next != settled.begin() && std::prev(next)->second >= from) {
        from = (--next)->first;
    }
    for (; next != settled.end() && next->first <= until; next = settled.erase(next)) {
        until = std::max(until, next->second);
    }
    if (from == first) {
        first = until;
    } else {
        settled.emplace(from, until);
    }
    if (first == end) {
        topics.clear();
    }
}

std::pair<std::uint64_t, std::uint64_t> Holder::unsettled_from(std::uint64_t number) const {
    number = std::max(number, first);
    const auto next = settled.upper_bound(number);
    if (next != settled.begin()) {
        number = std::max(number, std::prev(next)->second);
    }
    return {number, next != settled.end() ? next->first : end};
}

void Holder::note_topic(std::uint64_t topic) {
    topics.insert(topics.size() < topics_max || topics.contains(topic) ? topic : every_topic);
}

void Holder::note_position(const Note& note, std::uint64_t now_ms) {
    Mark& mark = marks[note.stream];
    mark = {std::max(mark.position, note.position), now_ms};
    if (marks.size() > marks_max) {
        marks.erase(std::ranges::min_element(
            marks, {}, [](const auto& entry) { return entry.second.written_ms; }));
    }
}

} // namespace trunkline::storage
