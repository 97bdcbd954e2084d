#pragma once

#include "store/request.hh"

#include <deque>
#include <map>
#include <set>
#include <string>

namespace trunkline::storage {

/// Of one holder. Past it, `topics` stands for every topic.
inline constexpr std::size_t topics_max = 1024;
inline constexpr std::uint64_t every_topic = 0;

/// What the store keeps for one holder.
struct Holder {
    /// Its frames in one segment.
    struct Portion {
        std::uint64_t segment;
        std::uint64_t first;
        std::uint64_t end;
        std::uint64_t bytes;
        std::uint64_t oldest_ms;
        std::uint64_t newest_ms;
        std::uint64_t unsettled = 0; // It is not saved.

        /// As if its frames were all alike.
        std::uint64_t live_bytes() const {
            return static_cast<std::uint64_t>(static_cast<double>(bytes) *
                                              static_cast<double>(unsettled) /
                                              static_cast<double>(end - first));
        }
    };
    /// The last position of a stream that it has.
    struct Mark {
        std::uint64_t position;
        std::uint64_t written_ms;
    };

    std::uint64_t serial = 0;
    HolderKind kind = HolderKind::durable;
    std::uint64_t tenant = 0;
    std::uint16_t shard = 0;
    std::string name;
    std::string terms; // Of a durable subscription. The store does not read them.

    std::uint64_t first = 0; // All before it are settled.
    std::uint64_t end = 0;
    std::uint64_t dropped_until = 0;
    std::uint64_t handed_until = 0;
    std::map<std::uint64_t, std::uint64_t> settled; // Beyond `first`: from where to where.
    std::deque<Portion> portions;                   // Those that are not all settled.
    std::map<std::uint64_t, Mark> marks;            // By stream.
    std::set<std::uint64_t> topics;                 // Hashes of those that a gateway's frames have.
    std::uint64_t reader = 0;

    // These are not saved.
    std::uint64_t bytes = 0;           // An estimate, where a portion is partly settled.
    std::uint64_t inherited_until = 0; // From earlier runs.
    std::uint64_t handed_before_reader = 0;

    HolderId id() const { return holder_id(kind, tenant, shard, name); }
    /// The first that still takes room.
    std::uint64_t first_kept() const { return std::max(first, dropped_until); }
    std::uint64_t frames() const;
    std::uint64_t oldest_ms() const;
    std::uint64_t unsettled_in(std::uint64_t from, std::uint64_t until) const;

    /// These three keep `bytes` up to date. The frames of a new part lie behind all others.
    void add(Portion part);
    void settle(std::uint64_t from, std::uint64_t until);
    void drop_until(std::uint64_t portion_end);
    /// The next numbers from there on that are not settled, as a first and an end.
    std::pair<std::uint64_t, std::uint64_t> unsettled_from(std::uint64_t number) const;
    void note_topic(std::uint64_t topic);
    void note_position(const Note& note, std::uint64_t now_ms);
};

} // namespace trunkline::storage
