#pragma once

// What a client and its gateway say to each other, on the local socket or inside TLS.
// A client sends `hello` and waits for `welcome` before it sends anything else.

#include "base/bytes.hh"

#include <optional>
#include <string>

namespace trunkline::wire {

inline constexpr std::uint32_t client_protocol_version = 1;
inline constexpr std::string_view client_magic = "trunkline";

/// A byte of wishes may follow the magic in `hello`.
inline constexpr std::uint8_t wants_rings = 1U << 0U;

/// The limit for a request on a data connection, other than `publish`.
inline constexpr std::size_t request_bytes_max = 32 * kib;
/// The limit for the payload of a call, and of an agent's answer.
inline constexpr std::size_t call_bytes_max = 256 * kib;
inline constexpr std::size_t control_record_bytes_max = call_bytes_max + kib;

enum class RecordKind : std::uint8_t {
    // From the client. It chooses the ids: never 0, and each in use once at a time.
    hello = 1,       // id: its newest version. flags: ConnectionRole. Body: client_magic.
    publish = 2,     // Body: one frame. No answer, unless an error closes the connection.
    flush = 3,       // flags: FlushLevel. Answered once all that was published before it is so.
    subscribe = 4,   // id names it. flags: WhenBehind, with_adverts. Body: see Terms.
    unsubscribe = 5, // id: the subscription. Body, if any: how many frames its program has seen.

    // Control requests. On a data connection they wait behind its frames, and so do their answers.
    status = 6,  // Answer: JSON.
    routes = 7,  // Answer: JSON.
    ping = 8,    // Body: a node id. Answer: {"rtt_ms", "hops"}.
    attach = 9,  // Body: see wire/call.hh. Answer: the agent's node id.
    call = 10,   // flags: one_way. Body: see wire/call.hh. Answer: the callee's payload.
    answer = 11, // id: an `incoming`. flags: 0, or Fault::failed with the reason as the body.

    // The end of a data connection. A gateway that drains sends `leave`, and the client answers
    // with one as its last record. `farewell` follows all that the gateway still owed it.
    leave = 12,
    farewell = 13, // id: the frames taken, modulo 2^32. Body: why their flush failed, or nothing.

    // The program has taken frames that the library had read ahead. Rings count instead.
    progress = 14,
    // id: a durable subscription or a queue's consumer. flags: Outcome. Body: Settlement. No
    // answer.
    settle = 15,
    // Frames and settlements between `begin` and `commit` take effect together. Only `commit` is
    // answered. One transaction is open at a time.
    begin = 16,
    commit = 17,
    rollback = 18,

    reload = 32, // Only on a control connection. Answer: JSON.

    // From the gateway. A client skips kinds that it does not know.
    welcome = 64, // id: the version in use. flags: Welcome's. Body: see Welcome.
    done = 65,    // id: the request. To `subscribe`: gateways that have not confirmed, with commas.
    error = 66,   // id: the request, or 0 for the connection. flags: Fault. Body: the reason.
    deliver = 67, // id: the subscription. flags: redelivered. Body: one or more whole frames.
    gap = 68,     // id: the subscription. Body: GapNotice, then the origin's node id.
    incoming = 69, // A call to this agent, laid out as one. Even a one-way call is answered.

    browsed = 70, // id: a browser, which has had all.
    // Ahead of `welcome`, with the descriptor of a RingFile. id: each ring's size. All records
    // after `welcome` then travel in the rings.
    rings = 80,

    link_message = 128, // Between gateways, which frame their control messages the same way.
};

/// A data connection belongs to a worker and stops being read while its publisher is slowed. A
/// control connection belongs to the control core and waits on no data.
enum class ConnectionRole : std::uint8_t { data = 0, control = 1 };

enum class FlushLevel : std::uint8_t {
    delivered = 0, // Every destination gateway has it.
    stored = 1,    // Or else it is synced to this gateway's disk for that one.
};

inline constexpr std::uint8_t redelivered = 1U << 0U;

/// Frames are counted from 1, for each subscription on each connection.
struct Settlement {
    std::uint64_t first;
    std::uint64_t last;
};

enum class WhenBehind : std::uint8_t { wait = 0, drop = 1 };

/// A subscription to `global.event` with this flag also gets the gateways' route advertisements.
inline constexpr std::uint8_t with_adverts = 1U << 1U;
/// A flag of `progress`, which is otherwise not answered.
inline constexpr std::uint8_t wants_answer = 1U << 0U;

struct RecordHeader {
    std::uint32_t body_bytes;
    std::uint32_t id;
    RecordKind kind;
    std::uint8_t flags;
    std::uint16_t reserved;

    /// Of the record that `bytes` begins with, which need not be whole. Every reader starts here.
    static std::optional<RecordHeader> parse(Bytes bytes) {
        return bytes.size() >= sizeof(RecordHeader)
                   ? std::optional(load<RecordHeader>(bytes.data()))
                   : std::nullopt;
    }

    /// How many bytes a reader must have to go on: the header's, and then the whole record's.
    static std::size_t wanted_bytes(Bytes bytes) {
        return sizeof(RecordHeader) + parse(bytes).value_or(RecordHeader{}).body_bytes;
    }
};
static_assert(sizeof(RecordHeader) == 12);

inline std::string encode_record(RecordKind kind, std::uint32_t id, std::string_view body,
                                 std::uint8_t flags = 0) {
    const RecordHeader header{static_cast<std::uint32_t>(body.size()), id, kind, flags};
    return std::string(text_of(object_bytes(header))).append(body);
}

/// Why a request failed. A client takes a value that it does not know as `refused`.
enum class Fault : std::uint8_t {
    refused = 0,
    no_such_node = 1,
    unreachable = 2, // It may or may not have got the call.
    timed_out = 3,
    failed = 4,  // The callee said so.
    busy = 5,    // A queue on the way was full. The callee has not got it.
    stalled = 6, // The connection is closed for not reading. What is unread may be thrown away.
    // Of a flush.
    held = 7,
    lost = 8,
    store_failed = 9,
    rolled_back = 10, // Of a commit.
};

/// The caller waits only until the callee has the message, and gets no payload back.
inline constexpr std::uint8_t one_way = 1U << 0U;

inline constexpr std::size_t selector_bytes_max = 8 * kib;
inline constexpr std::size_t body_pattern_bytes_max = kib;
inline constexpr std::size_t durable_name_bytes_max = 512;

/// What a subscription asks of frames that were there before it: a queue's, or retained ones.
struct Taking {
    enum class Role : std::uint8_t {
        none,
        shared,    // It competes with the queue's other consumers.
        exclusive, // They get nothing while it is there.
        browser,   // It gets copies of what the queue holds now.
        retroactive,
    };

    std::uint32_t prefetch = 0; // How many frames it may have unsettled.
    Role role = Role::none;
    std::int8_t priority = 0; // Consumers with a higher one are served first.
    std::uint16_t reserved = 0;

    bool settles() const { return role == Role::shared || role == Role::exclusive; }
    auto operator<=>(const Taking&) const = default;
};
static_assert(sizeof(Taking) == 8);

inline constexpr std::uint32_t prefetch_max = 65535;

/// The body of `subscribe`: a length byte and the topic. Then, if there is either, two length bytes
/// and a selector, and two length bytes and a pattern for the body. A durable one has those
/// in any case, and then two length bytes and its name. A Taking can follow all four.
struct Terms {
    std::string_view topic;
    std::string_view selector;
    std::string_view pattern;
    std::string_view durable_name;
    Taking taking{};

    /// Nothing if there is more, since a further field would narrow the subscription.
    static std::optional<Terms> parse(Bytes body) {
        ByteReader reader(body);
        Terms terms{reader.text(reader.read<std::uint8_t>())};
        if (!reader.rest().empty()) {
            terms.selector = reader.text(reader.read<std::uint16_t>());
            terms.pattern = reader.text(reader.read<std::uint16_t>());
        }
        if (!reader.rest().empty()) {
            terms.durable_name = reader.text(reader.read<std::uint16_t>());
        }
        if (!reader.rest().empty()) {
            terms.taking = reader.read<Taking>();
        }
        return reader.ok() && reader.rest().empty() &&
                       terms.taking.role <= Taking::Role::retroactive
                   ? std::optional(terms)
                   : std::nullopt;
    }

    /// The caller has checked that each size fits its length bytes.
    std::string encode() const {
        std::string body(1, static_cast<char>(topic.size()));
        body.append(topic);
        const auto add = [&body](std::string_view part) {
            body.append(text_of(object_bytes(static_cast<std::uint16_t>(part.size()))))
                .append(part);
        };
        const bool has_role = taking.role != Taking::Role::none;
        if (!selector.empty() || !pattern.empty() || !durable_name.empty() || has_role) {
            add(selector);
            add(pattern);
        }
        if (!durable_name.empty() || has_role) {
            add(durable_name);
        }
        return has_role ? body.append(text_of(object_bytes(taking))) : body;
    }
};

/// The node id follows it, and then subscriber_stall_ms in four bytes.
struct Welcome {
    /// The gateway's settings ask a client that has a data connection to use it for its own calls,
    /// and for those that it serves.
    static constexpr std::uint8_t shares_calls = 1U << 0U;
    static constexpr std::uint8_t shares_serving = 1U << 1U;
    /// The other six bits are the DSCP for a control connection.
    static constexpr unsigned dscp_shift = 2;

    std::uint16_t shards;
    std::uint16_t node_bytes;
};
static_assert(sizeof(Welcome) == 4);

enum class GapCause : std::uint8_t {
    too_slow = 1,    // The subscription chose `drop` and fell behind. The count is exact.
    shed = 2,        // The origin could not reach this gateway, nor keep the frames for it.
    origin_lost = 3, // The origin crashed, or is given up. There is no count.
    congested = 4,   // The origin shed for a slow path.
    discarded = 5,   // The origin held them past store_max_age_sec, or was told to forget us.
    damaged = 6,     // On the disk of the gateway that held them.
};
inline constexpr std::size_t gap_causes = 6;

struct GapNotice {
    std::uint64_t frames;
    GapCause cause;
    std::uint8_t origin_bytes;
    std::uint8_t reserved[6];
};
static_assert(sizeof(GapNotice) == 16);

} // namespace trunkline::wire
