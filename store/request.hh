#pragma once

// What workers ask of the store. A request is made on a worker, lent to the store's thread, and
// given back with its results, so the worker allocates nothing.

#include "base/hash.hh"
#include "base/memory/buffer.hh"
#include "base/text/fixed_string.hh"

#include <variant>
#include <vector>

namespace trunkline::storage {

/// Whom frames are held for. Each holder's frames and gaps are numbered. A queue's start at a
/// random number, so that a late settlement cannot hit those of a later queue with its name.
enum class HolderKind : std::uint8_t {
    gateway = 1,    // One tenant and shard of a gateway that is out of reach.
    durable = 2,    // A durable subscription.
    subscriber = 3, // A plain subscription that has stopped reading. It ends with the run.
    queue = 4,      // A queue's persistent frames of one priority, which stands for the shard.
    overflow = 5,   // Its other frames, when memory is short. It ends with the run.
    journal = 6,    // The transactions of one worker and run, until they have taken effect.
};

inline bool ends_with_run(HolderKind kind) {
    return kind == HolderKind::subscriber || kind == HolderKind::overflow;
}

using HolderId = std::uint64_t;

inline HolderId holder_id(HolderKind kind, std::uint64_t tenant, std::uint16_t shard,
                          std::string_view name) {
    return hash_of(name, mix(tenant, static_cast<std::uint64_t>(kind) << 16U | shard));
}

/// What is kept beside some frames, for whoever reads them.
struct Note {
    /// The identity of their first send. Within a stream, positions only rise.
    std::uint64_t stream = 0;
    std::uint64_t position = 0;
    /// The run of their destination, and the version of its interests that chose them.
    std::uint64_t run = 0;
    std::uint64_t interests_version = 0;
    std::uint64_t keeping = 0; // As in wire::DataFields.
};

struct Settlement {
    HolderId holder;
    std::uint64_t first;
    std::uint64_t end;
};

struct Extent {
    std::uint32_t begin;
    std::uint32_t end;
};

/// A holder's next frames, in order. It is the store's, and is given back with a later request.
struct Page {
    struct Piece {
        enum class Kind : std::uint8_t {
            frames,
            gap,     // As it was appended.
            damaged, // These two have no bytes.
            dropped, // Past the greatest age, or let go by an operator.
        };

        Kind kind;
        std::uint64_t first;
        std::uint64_t count;
        Note note{};
        std::size_t offset = 0;
        std::size_t size = 0;
    };

    std::vector<Piece> pieces;
    std::vector<std::byte> bytes;
    std::uint64_t handed_until = 0; // An earlier reader may have passed these on.

    Bytes bytes_of(const Piece& piece) const {
        return Bytes(bytes).subspan(piece.offset, piece.size);
    }
};

namespace request {

/// Answered once it is synced, and in order. It never fails: it waits until the disk takes it.
struct Append {
    // These make the holder if there is none. What is for an unknown durable one is dropped.
    HolderKind kind;
    std::uint64_t tenant;
    std::uint16_t shard = 0;
    FixedString<255> name{};

    Note note{};
    const Buffer* frames = nullptr; // Appends of one buffer that come together share its bytes.
    std::span<const Extent> extents{};
    Bytes gap{};                               // If there are no frames.
    std::span<const Settlement> settlements{}; // They are in the same record.

    // The numbers that they got, where repeats get none. For an overflow, `first` is given, and
    // those that it skips count as settled.
    std::uint64_t first = 0;
    std::uint64_t end = 0;
};

/// Answered once there is something that is not settled, from that number on. For a queue, an
/// overflow or a journal it is answered at once.
struct Read {
    std::uint64_t reader; // Any number that no other reader has.
    std::uint64_t from;
    const Page* page = nullptr; // The answer. Null if there is nothing.
};

struct Settle {
    std::uint64_t first;
    std::uint64_t end;
};

/// It only asks how the holder stands.
struct Ask {};

/// Before a queue deals. It is answered once a restart would know that its frames may have been.
struct Open {
    std::uint64_t reader;
};

/// Answered within a second or so, once all earlier settlements are synced.
struct Sync {};

/// Ends a reader. A holder that ends with the run goes with it, as does an empty queue or journal.
struct Close {
    std::uint64_t reader;
    std::uint64_t handed_until;
};

} // namespace request

struct Request {
    using Body = std::variant<request::Append, request::Read, request::Settle, request::Ask,
                              request::Open, request::Sync, request::Close>;

    /// The holder's numbers that are not all settled.
    struct Standing {
        std::uint64_t first = 0;
        std::uint64_t end = 0;
        bool is_full = false; // It has used its share. Appends are still taken.
    };

    unsigned worker;
    HolderId holder;
    Body body;
    const Page* spent = nullptr;
    Standing standing{}; // With every answer.
};

} // namespace trunkline::storage
