#pragma once

// What a client and its gateway say to each other, on the local socket or inside TLS.
// A client sends `hello` and waits for `welcome` before it sends anything else.

#include "wire/bytes.hh"

namespace trunkline::wire {

inline constexpr std::uint32_t client_protocol_version = 1;
inline constexpr std::string_view client_magic = "trunkline";

/// The limit for every record but `publish`, `deliver` and the answers in JSON.
inline constexpr std::size_t request_bytes_max = 32 * kib;

enum class RecordKind : std::uint8_t {
    // From the client. It chooses the ids: never 0, and each in use once at a time.
    hello = 1,       // id: its newest version. flags: ConnectionRole. Body: client_magic.
    publish = 2,     // Body: one frame. No answer, unless an error closes the connection.
    flush = 3,       // Answered once every destination has all that was published before it.
    subscribe = 4,   // id names it. flags: WhenBehind, with_adverts. Body: length byte, topic.
    unsubscribe = 5, // id: the subscription.

    // From the client, on a control connection only. The answers' bodies are JSON.
    status = 6,
    routes = 7,
    ping = 8, // Body: a node id. Answer: {"rtt_ms", "hops"}.

    // From the gateway. A client skips kinds that it does not know.
    welcome = 64, // id: the version in use. Body: Welcome, then the gateway's node id.
    done = 65,    // id: the request. To `subscribe`: gateways that have not confirmed, with commas.
    error = 66,   // id: the request, or 0 if the connection is closing. Body: the reason.
    deliver = 67, // id: the subscription. Body: one or more whole frames.
    gap = 68,     // id: the subscription. Body: GapNotice, then the origin's node id.

    link_message = 128, // Between gateways, which frame their control messages the same way.
};

/// A data connection belongs to a worker and stops being read while its publisher is slowed. A
/// control connection belongs to the control core and waits on no data.
enum class ConnectionRole : std::uint8_t { data = 0, control = 1 };

enum class WhenBehind : std::uint8_t { wait = 0, drop = 1 };

/// A subscription to `global.event` with this flag also gets the gateways' route advertisements.
inline constexpr std::uint8_t with_adverts = 1U << 1U;

struct RecordHeader {
    std::uint32_t body_bytes;
    std::uint32_t id;
    RecordKind kind;
    std::uint8_t flags;
    std::uint16_t reserved;
};
static_assert(sizeof(RecordHeader) == 12);

struct Welcome {
    std::uint16_t shards;
    std::uint16_t node_bytes;
};
static_assert(sizeof(Welcome) == 4);

enum class GapCause : std::uint8_t {
    too_slow = 1,    // The subscription chose `drop` and fell behind. The count is exact.
    shed = 2,        // The origin could not reach this gateway. The count is of all topics.
    origin_lost = 3, // The origin stopped, or was cut off for too long. There is no count.
};

struct GapNotice {
    std::uint64_t frames;
    GapCause cause;
    std::uint8_t origin_bytes;
    std::uint8_t reserved[6];
};
static_assert(sizeof(GapNotice) == 16);

} // namespace trunkline::wire
