#pragma once

// What travels on a lane: a header, its legs, and a payload that relays never read.
// Each part states its own length, so a later version can add fields at the end of any of them.

#include "base/memory/buffer.hh"

#include <algorithm>
#include <array>
#include <compare>
#include <optional>

namespace trunkline::wire {

/// One life of a gateway process: random, and never 0.
using RunId = std::uint64_t;

/// 256 KiB of bodies and room for heads, so that a 256 KiB body does not span two bundles.
inline constexpr std::size_t payload_bytes_max = 260 * kib;
inline constexpr std::size_t waypoints_max = 16;
inline constexpr std::size_t legs_max = 255;
inline constexpr std::uint8_t ttl_initial = 64;
/// A flow's paths are numbered: 0 is its route, and the rest are spares, which carry copies.
inline constexpr std::size_t paths_max = 3;

/// `queue` is for frames on their way into a queue, and for what wire/deal.hh defines.
enum class Tier : std::uint8_t { liveness, control, telemetry, bulk, queue };

enum class BundleKind : std::uint8_t {
    heartbeat = 0,  // A prefix alone. It shows that the lane works.
    data = 1,       // Whole frames, part of one frame, or nothing but the news of a gap.
    probe = 2,      // The legs of a data bundle without one: asks for an acknowledgement.
    ack = 3,        // From a flow's destination to its origin.
    echo = 4,       // A prefix and 8 bytes, for the other end of the lane alone.
    echo_reply = 5, // The same 8 bytes.
    control_record =
        6, // A prefix and a payload, for the control core at the other end of the lane.
};

/// Enough to find the end of a bundle of any kind.
struct BundlePrefix {
    static constexpr std::uint8_t frame_began_earlier = 1U << 0U;
    static constexpr std::uint8_t frame_ends_later = 1U << 1U;
    static constexpr std::uint8_t marked = 1U << 2U; // It met a queue at a relay.
    static constexpr std::uint8_t traced = 1U << 3U; // Each relay adds its run to the trail.
    static constexpr std::uint8_t hold = 1U << 4U;   // On an echo: send no data until one without.
    static constexpr std::uint8_t answer = 1U << 5U; // On a heartbeat: it wants none in return.
    static constexpr std::uint8_t compressed = 1U << 6U; // The payload is zstd, on this lane.

    std::uint32_t payload_bytes;
    std::uint16_t header_bytes; // From the start of this prefix to the payload.
    BundleKind kind;
    std::uint8_t flags;

    /// Whether its sender takes the lane for dead if nothing comes back.
    bool wants_answer() const {
        return kind != BundleKind::ack && kind != BundleKind::echo_reply && (flags & answer) == 0;
    }
    bool is_consistent() const {
        return header_bytes >= sizeof(BundlePrefix) && payload_bytes <= payload_bytes_max;
    }
};
static_assert(sizeof(BundlePrefix) == 8);

/// With the runs at its two ends, this names a flow.
struct FlowLabel {
    std::uint64_t tenant = 0; // 0 is the default tenant.
    std::uint16_t shard = 0;  // The origin's.
    Tier tier = Tier::bulk;

    auto operator<=>(const FlowLabel&) const = default;
};

struct BundleHeader {
    BundlePrefix prefix;
    RunId source;
    std::uint64_t tenant;
    std::uint16_t shard;
    Tier tier;
    std::uint8_t ttl;
    std::uint16_t legs_offset;
    std::uint8_t leg_count;
    std::uint8_t trail_count; // The trail follows the legs.

    FlowLabel label() const { return {tenant, shard, tier}; }
};
static_assert(sizeof(BundleHeader) == 32);

/// After it come `fields_bytes` of DataFields or AckFields, then the waypoints.
struct LegHeader {
    /// After the last waypoint comes the destination. Without this, each relay uses its own table.
    static constexpr std::uint8_t source_routed = 1U << 0U;

    RunId destination;
    std::uint16_t leg_bytes;
    std::uint16_t fields_bytes;
    std::uint8_t waypoint_count;
    std::uint8_t flags;
    std::uint8_t reserved[2];
};
static_assert(sizeof(LegHeader) == 16);

/// What a bundle costs in credit. The constant stands for the bookkeeping, so that credit bounds
/// the number of bundles too.
inline constexpr std::size_t charge_for(std::size_t payload_bytes) {
    return payload_bytes + 512;
}

/// What an origin may send before it has heard from the destination, or after `credit_lifetime`.
inline constexpr std::size_t credit_initial = 2 * charge_for(payload_bytes_max);

/// Frames that an origin has given up, and whose subscriptions wanted them.
struct Loss {
    static constexpr std::uint64_t everyone = 0;

    std::uint64_t whom; // A hash of an interest or of a whole topic: see match/interest.hh.
    std::uint64_t frames;
    std::uint8_t cause; // A GapCause.
    std::uint8_t reserved[7];
};
static_assert(sizeof(Loss) == 24);

/// In one bundle. Past it, the rest concern everyone.
inline constexpr std::size_t losses_max = 2048;

struct DataFields {
    std::uint64_t sequence;
    std::uint64_t oldest;       // The origin holds nothing below this: don't wait for it.
    std::uint64_t first_frame;  // How many frames the flow had before, shed ones included.
    std::uint64_t transmission; // Rises with each bundle and probe sent, resends too.
    std::uint32_t held;         // The charge of all that the origin holds: its demand for credit.
    std::uint32_t need;         // The credit without which bundle `sequence` cannot leave.
    std::uint8_t reserved[16];
    std::uint64_t interests_version; // Of the destination's, by which its frames were chosen.
    std::uint64_t frames_lost;       // Just before this bundle, as far as its losses explain.
    std::uint16_t losses_offset;     // Unless it is 0, the leg's fields are Losses from there on.
    std::uint8_t is_last;            // The origin forgets the flow, and counts from 0 again.
    std::uint8_t keeping;            // These flags:
    static constexpr std::uint8_t wants_sync = 1U << 0U;       // For a durable subscription.
    static constexpr std::uint8_t replayed = 1U << 1U;         // It may have arrived before.
    static constexpr std::uint8_t for_earlier_run = 1U << 2U;  // Only durable ones may have it.
    static constexpr std::uint8_t not_for_durables = 1U << 3U; // They get it another way.
    std::uint8_t path;
    // On a spare: the runs of its relays, last first, are in the leg's fields at that offset.
    std::uint8_t relay_count;
    std::uint16_t relays_offset;
    // The identity of the batch's first send, or zeros. Within a stream, positions only rise.
    std::uint64_t stream;
    std::uint64_t position;
};
static_assert(sizeof(DataFields) == 96);

struct AckFields {
    /// Bundles that arrived early, counted from `next`.
    struct Range {
        std::uint32_t offset;
        std::uint32_t count;
    };

    std::uint64_t serial;        // Acknowledgements can overtake each other.
    std::uint64_t next;          // Everything below this has arrived.
    std::uint64_t transmission;  // The highest seen on `path`.
    std::uint32_t credit;        // The charge that the origin may send, from `next` on.
    std::uint32_t marks;         // Marked bundles on `path` so far; it wraps.
    std::uint64_t discards;      // Frames that were acknowledged and then thrown away, so far.
    std::array<Range, 8> ranges; // Lowest first; unused ones are zero.
    std::uint64_t synced;        // Durable subscriptions have all below this on disk.
    std::uint8_t is_store_failing;
    std::uint8_t path; // The acknowledgement comes back over it.
    std::uint8_t reserved[2];
    std::uint16_t arrivals; // Bundles on `path` since its last acknowledgement,
    std::uint16_t firsts;   // and those of them that no other path had brought.
    std::uint64_t clock_ms; // The destination's, by which frames expire there.
};
static_assert(sizeof(AckFields) == 128);

/// One destination of a bundle.
struct Leg {
    RunId destination = 0;
    Bytes fields;
    Bytes waypoints; // The runs of the relays still to pass, nearest first.
    std::uint8_t flags = 0;

    /// Fields that the sender's version lacks read as zero.
    template <WireStruct Fields>
    Fields read() const {
        Fields value{};
        store(reinterpret_cast<std::byte*>(&value),
              fields.first(std::min(fields.size(), sizeof value)));
        return value;
    }

    std::size_t size() const { return sizeof(LegHeader) + fields.size() + waypoints.size(); }
};

/// The fields of a data bundle's leg, and what follows them.
struct DataLeg {
    DataFields fields;
    Bytes way_back;
    Bytes losses;

    /// Nothing if it names a path that there cannot be.
    static std::optional<DataLeg> parse(Leg leg);

    std::size_t size() const { return sizeof fields + way_back.size() + losses.size(); }
    /// `to` has size() bytes.
    void write(std::byte* to) const;
};

/// A checked header in someone else's memory.
class BundleView {
public:
    static std::optional<BundleView> parse(Bytes bytes);

    const BundleHeader& header() const { return header_; }
    Bytes trail() const { return trail_; }

    template <typename Visit>
    void for_each_leg(Visit visit) const {
        ByteReader reader(legs_);
        for (unsigned i = 0; i < header_.leg_count; ++i) {
            visit(*read_leg(reader));
        }
    }

private:
    BundleView(const BundleHeader& header, Bytes legs, Bytes trail)
        : header_(header), legs_(legs), trail_(trail) {}
    static std::optional<Leg> read_leg(ByteReader& reader);

    BundleHeader header_;
    Bytes legs_;
    Bytes trail_;
};

/// What the sender of a bundle chooses.
struct Envelope {
    BundleKind kind;
    RunId source;
    FlowLabel label;
    std::uint8_t flags = 0;
    std::uint8_t ttl = ttl_initial;
    Bytes trail;
};

std::size_t header_bytes_for(const Envelope& envelope, std::span<const Leg> legs);

/// `to` has header_bytes_for() bytes.
void write_header(MutableBytes to, const Envelope& envelope, std::span<const Leg> legs,
                  std::size_t payload_bytes);

struct Bundle {
    BufferRef header;
    Slice payload;
};

} // namespace trunkline::wire
