#pragma once

// What workers ask of the store. A request is made on a worker, lent to the store's thread, and
// given back with its results, so the worker allocates nothing.

#include "base/hash.hh"
#include "base/memory/buffer.hh"
#include "base/text/fixed_string.hh"

#include <variant>
#include <vector>

namespace trunkline::storage {

/// Whom frames are held for. Each holder's frames are numbered from 0, and so is each of its gaps.
enum class HolderKind : std::uint8_t {
    gateway = 1,    // One tenant and shard of a gateway that is out of reach.
    durable = 2,    // A durable subscription.
    subscriber = 3, // A plain subscription that has stopped reading. It ends with the run.
};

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
    FixedString<129> name{};

    Note note{};
    const Buffer* frames = nullptr; // Appends of one buffer that come together share its bytes.
    std::span<const Extent> extents{};
    Bytes gap{}; // If there are no frames.
};

/// Answered once there is something that is not settled, from that number on.
struct Read {
    std::uint64_t reader; // Any number that no other reader has.
    std::uint64_t from;
    const Page* page = nullptr; // The answer. Null if the reader was closed meanwhile.
};

struct Settle {
    std::uint64_t first;
    std::uint64_t end;
};

/// It only asks how the holder stands.
struct Ask {};

/// Ends a reader. The holder of a plain subscription ends with it.
struct Close {
    std::uint64_t reader;
    std::uint64_t handed_until;
};

} // namespace request

struct Request {
    using Body =
        std::variant<request::Append, request::Read, request::Settle, request::Ask, request::Close>;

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
