#pragma once

// Numbered frames, every byte of which can be checked by someone who knows only the plan.

#include "base/bytes.hh"
#include "base/time.hh"
#include "perf/rig/latency.hh"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace trunkline::perf {

/// The number alone takes this much.
inline constexpr std::size_t body_bytes_min = 8;
inline constexpr unsigned keys_max = 128;

struct Plan {
    std::vector<std::size_t> sizes{1024}; // Used in turn.
    unsigned keys = 4;                    // Used in turn; key k has the hash k.
    double frames_per_s = 0;              // 0 is as fast as they are taken.
    std::string subject;                  // If set, every frame on a worker has it as property `s`.
    std::optional<double> price;          // The same, as `price`.
    bool is_keyless = false; // A client sends no key. That has the hash 0, so `keys` must be 1.

    // The usual plans need no division, which would count against the system under test.
    std::size_t size_of(std::uint64_t number) const {
        return sizes.size() == 1 ? sizes.front() : sizes[number % sizes.size()];
    }
    std::int32_t key_of(std::uint64_t number) const {
        return static_cast<std::int32_t>(has_round_keys() ? number & (keys - 1) : number % keys);
    }
    /// How many frames of the same key come before it.
    std::uint64_t place_of(std::uint64_t number) const {
        return has_round_keys() ? number >> std::countr_zero(keys) : number / keys;
    }
    /// Without the POPCNT instruction, std::has_single_bit() is a call into libgcc.
    bool has_round_keys() const { return (keys & (keys - 1)) == 0; }

    /// The simple IMIX: 64, 594 and 1,518 bytes, as 7 to 4 to 1.
    static std::vector<std::size_t> imix();

    /// When frame `number` is due, counted from the first.
    Duration due(std::uint64_t number) const;
};

/// Writes the bytes of frame `number`'s body that start at `offset`.
void fill_body(std::uint64_t number, std::size_t offset, MutableBytes part);
bool matches_body(std::uint64_t number, std::size_t offset, Bytes part);

struct Tally {
    std::uint64_t frames = 0; // Whole, and seen for the first time.
    std::uint64_t bytes = 0;
    std::uint64_t duplicated = 0;
    std::uint64_t reordered = 0; // Later than a frame of the same key that was sent after it.
    std::uint64_t corrupt = 0;
    std::uint64_t gaps = 0;
};

class Checker {
public:
    /// If the plan has a rate, `timetable` is told when each frame arrives.
    explicit Checker(Plan plan, Timetable* timetable = nullptr)
        : plan_(std::move(plan)), timetable_(plan_.frames_per_s > 0 ? timetable : nullptr),
          keys_(plan_.keys) {}

    void check(std::int32_t key_hash, Bytes body);

    /// For a body in several parts. `is_intact` says whether all of them matched.
    void record(std::int32_t key_hash, std::uint64_t number, std::size_t size, bool is_intact);
    void note_gap() { ++tally_.gaps; }

    const Tally& tally() const { return tally_; }

private:
    struct Key {
        std::uint64_t next = 0;
        std::map<std::uint64_t, std::uint64_t> holes; // From the end of each to its start.
    };

    Plan plan_;
    Timetable* timetable_;
    std::vector<Key> keys_;
    Tally tally_;
};

} // namespace trunkline::perf
