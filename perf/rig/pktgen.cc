#include "perf/rig/pktgen.hh"

#include <algorithm>
#include <utility>

namespace trunkline::perf {
namespace {

constexpr std::size_t word_bytes = sizeof(std::uint64_t);

// Word 0 is the frame's number. The step depends on it, so no two frames share a run of words.
std::uint64_t step_of(std::uint64_t number) {
    return (number + 1) * 0x9e3779b97f4a7c15U;
}

std::byte byte_at(std::uint64_t number, std::size_t offset) {
    const std::uint64_t word = number + offset / word_bytes * step_of(number);
    return static_cast<std::byte>(word >> (offset % word_bytes * 8));
}

/// Calls `on_byte(offset in part)` for the ragged ends, and `on_words(offset, count, first word)`.
void split(std::uint64_t number, std::size_t offset, std::size_t size, auto on_byte,
           auto on_words) {
    const std::size_t lead = std::min(size, (word_bytes - offset % word_bytes) % word_bytes);
    const std::size_t words = (size - lead) / word_bytes;
    for (std::size_t i = 0; i < lead; ++i) {
        on_byte(i);
    }
    on_words(lead, words, number + (offset + lead) / word_bytes * step_of(number));
    for (std::size_t i = lead + words * word_bytes; i < size; ++i) {
        on_byte(i);
    }
}

// The loader picks a clone before ThreadSanitizer has started, and would crash.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define WIDEST_VECTORS gnu::target_clones("avx2", "default")
#else
#define WIDEST_VECTORS
#endif

[[WIDEST_VECTORS]] void fill_words(std::byte* to, std::size_t count, std::uint64_t word,
                                   std::uint64_t step) {
    for (std::size_t i = 0; i < count; ++i, word += step) {
        std::memcpy(to + i * word_bytes, &word, word_bytes);
    }
}

[[WIDEST_VECTORS]] bool words_match(const std::byte* from, std::size_t count, std::uint64_t word,
                                    std::uint64_t step) {
    std::uint64_t difference = 0;
    for (std::size_t i = 0; i < count; ++i, word += step) {
        difference |= load<std::uint64_t>(from + i * word_bytes) ^ word;
    }
    return difference == 0;
}

} // namespace

std::vector<std::size_t> Plan::imix() {
    return {64, 594, 64, 64, 594, 64, 1518, 64, 594, 64, 64, 594};
}

Duration Plan::due(std::uint64_t number) const {
    const double seconds = frames_per_s > 0 ? static_cast<double>(number) / frames_per_s : 0;
    return std::chrono::duration_cast<Duration>(Seconds(seconds));
}

void fill_body(std::uint64_t number, std::size_t offset, MutableBytes part) {
    split(
        number, offset, part.size(), [&](std::size_t i) { part[i] = byte_at(number, offset + i); },
        [&](std::size_t i, std::size_t count, std::uint64_t word) {
            fill_words(part.data() + i, count, word, step_of(number));
        });
}

bool matches_body(std::uint64_t number, std::size_t offset, Bytes part) {
    bool matches = true;
    split(
        number, offset, part.size(),
        [&](std::size_t i) { matches &= part[i] == byte_at(number, offset + i); },
        [&](std::size_t i, std::size_t count, std::uint64_t word) {
            matches &= words_match(part.data() + i, count, word, step_of(number));
        });
    return matches;
}

void Checker::check(std::int32_t key_hash, Bytes body) {
    const auto number = ByteReader(body).read<std::uint64_t>();
    record(key_hash, number, body.size(), matches_body(number, 0, body));
}

void Checker::record(std::int32_t key_hash, std::uint64_t number, std::size_t size,
                     bool is_intact) {
    if (!is_intact || size != plan_.size_of(number) || key_hash != plan_.key_of(number)) {
        ++tally_.corrupt;
        return;
    }
    Key& key = keys_[key_hash];
    const std::uint64_t place = plan_.place_of(number);
    if (place >= key.next) {
        if (place > key.next) {
            key.holes.emplace(place, key.next);
        }
        key.next = place + 1;
    } else if (const auto hole = key.holes.upper_bound(place);
               hole != key.holes.end() && hole->second <= place) {
        ++tally_.reordered;
        key.holes.emplace(place, std::exchange(hole->second, place + 1));
    } else {
        ++tally_.duplicated;
        return;
    }
    ++tally_.frames;
    tally_.bytes += size;
    if (timetable_ != nullptr) {
        timetable_->note_arrival(plan_.due(number), Clock::now());
    }
}

} // namespace trunkline::perf
