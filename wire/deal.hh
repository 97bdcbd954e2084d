#pragma once

// What a queue's owner and a consumer say to each other, in flows of the tier `queue`. All of it is
// frames: a dealt frame has a Deal at the end of its head, and any other has a Note as its body.

#include "base/text/utf8.hh"
#include "wire/frame.hh"

#include <array>

namespace trunkline::wire {

/// What a frame to a queue leaves free of its head, for a Deal and for the dead-letter queue.
inline constexpr std::size_t queued_head_bytes_max = head_bytes_max - kib;

/// Names a consumer within its gateway's run.
struct ConsumerId {
    std::uint32_t worker;
    std::uint32_t number;

    auto operator<=>(const ConsumerId&) const = default;
};

struct Deal {
    /// Of a retained frame: the consumer's selector does not pass it. It still hides older ones.
    static constexpr std::uint32_t unwanted = 1U << 0U;
    static constexpr std::uint32_t stored = 1U << 1U;         // It outlasts its owner's run.
    static constexpr std::uint32_t first_of_group = 1U << 2U; // For this consumer.

    ConsumerId consumer;
    std::uint64_t session;  // The owner's name for its dealings with that consumer.
    std::uint64_t sequence; // In the session, from 1.
    // These two name the frame at its owner, also in a later run.
    std::uint64_t line;
    std::uint64_t number;
    std::uint64_t arrival;    // It rises with the wall clock.
    std::uint32_t deliveries; // That may have come before this one.
    std::uint32_t flags;

    static std::optional<Deal> of(const Frame& frame) {
        return frame.is_dealt() && frame.head_bytes() >= sizeof(FrameHeader) + sizeof(Deal)
                   ? std::optional(load<Deal>(frame.head().last(sizeof(Deal)).data()))
                   : std::nullopt;
    }
};
static_assert(sizeof(Deal) == 56);

/// What has become of a frame that a consumer was given.
enum class Outcome : std::uint8_t {
    done,
    released, // It is to be dealt again.
    rejected, // It goes to the dead-letter queue.
};

/// Frames of one line of a queue, as Deals named them.
struct Tickets {
    std::uint64_t line;
    std::uint64_t first;
    std::uint64_t end;
    std::int32_t route; // Their key hash, which finds the owner's worker.
    Outcome outcome;
    std::uint8_t is_stored;
    std::array<std::uint8_t, 2> reserved{};

    /// Takes `next` in, if that follows on.
    bool extend(const Tickets& next) {
        const bool follows = next.line == line && next.first == end && next.outcome == outcome;
        end = follows ? next.end : end;
        return follows;
    }
};
static_assert(sizeof(Tickets) == 32);

struct Note {
    enum class Kind : std::uint8_t {
        // From an owner.
        offer,   // It has a frame for the consumer, and no credit.
        dry,     // After an offer: it has no more.
        end,     // The session is over. A browser has had all.
        polled,  // Answers `poll`. `count` is how many workers do.
        settled, // Repeats a `commit`, once that is synced.
        // From a consumer. `tickets.route` is always set.
        grant = 64, // The owner may deal up to `count` frames and `bytes` in the whole session.
        revoke,     // It had no room for those after `count`. They are dealt again.
        close,      // The session is over. Its program has seen none after `count`.
        leave,      // The same, and the consumer has gone.
        settle,
        commit, // As `settle`, and answered. `count` and `bytes` are the sender's names for it.
        poll,   // To every worker. The answers come behind the first word of each session.
    };
    static constexpr std::string_view topic = "\x7f";
    /// Why a consumer rejects frames can follow the note, as text.
    static constexpr std::size_t cause_bytes_max = 400;

    Kind kind;
    std::array<std::uint8_t, 7> reserved{};
    ConsumerId consumer{};
    std::uint64_t session = 0;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    Tickets tickets{};

    bool is_for_owner() const { return kind >= Kind::grant; }

    static std::optional<Note> of(const Frame& frame) {
        return !frame.is_dealt() && frame.body_bytes() >= sizeof(Note) && frame.size() <= kib
                   ? std::optional(load<Note>(frame.body().data()))
                   : std::nullopt;
    }
    static std::string_view cause_in(const Frame& frame) {
        const std::string_view text =
            text_of(frame.body().subspan(sizeof(Note))).substr(0, cause_bytes_max);
        return text.substr(0, well_formed_bytes(text));
    }
};
static_assert(sizeof(Note) == 72);

} // namespace trunkline::wire
