#include "store/holder.hh"

namespace trunkline::storage {
namespace {

/// Past it, a settlement that would make one more is ignored, and its frames come again.
constexpr std::size_t settled_ranges_max = 65536;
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

std::uint64_t Holder::live_bytes_of(const Portion& portion) const {
    return portion.bytes - static_cast<std::uint64_t>(part_before(portion, first_kept()) *
                                                      static_cast<double>(portion.bytes));
}

void Holder::settle(std::uint64_t from, std::uint64_t until) {
    from = std::max(from, first);
    until = std::min(until, end);
    if (from >= until) {
        return;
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
    } else if (settled.size() < settled_ranges_max) {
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
