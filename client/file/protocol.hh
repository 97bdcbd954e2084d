#pragma once

// What a file's sender and receiver say to each other. docs/files.md gives the encoding.

#include "base/bytes.hh"
#include "base/time.hh"

#include <trunkline/files.hh>

namespace trunkline::client::file {

inline constexpr std::string_view action = "file.transfer";
inline constexpr std::string_view stream_property = "file_stream";
inline constexpr std::string_view offset_property = "file_offset";
inline constexpr std::string_view hole_property = "file_hole";

/// A receiver's name as an agent, unless it has chosen another or has a certificate.
inline constexpr std::string_view receiver_name_default = "files";

/// The most that fits one bundle.
inline constexpr std::size_t part_bytes = 256 * kib;

/// No file may be sent under a name that begins so.
inline constexpr std::string_view partial_prefix = ".trunkline-part-";

/// An offer of such a name makes a folder, and has no content.
inline bool is_folder_name(std::string_view name) {
    return name.ends_with('/');
}

/// Why an offer cannot have this name, or empty if it can. Slashes join names that are each valid.
std::string_view path_error(std::string_view path);

struct Offer {
    std::string name;
    std::uint64_t size = 0;
    std::string hash = "sha256";
    std::uint32_t mode = 0644;
    /// The same for each attempt to send one file, so that a new one need not wait for the last.
    std::string source;
    /// How much of `size` takes no room on the sender's disk.
    std::uint64_t hole_bytes = 0;

    bool operator==(const Offer&) const = default;
};

/// The digest of a file's first bytes, in hex.
struct PrefixDigest {
    std::uint64_t bytes = 0;
    std::string digest;

    bool operator==(const PrefixDigest&) const = default;
};

/// Each request says everything, so it can be repeated, and to a receiver that has restarted.
struct Request {
    std::uint64_t transfer = 0;
    Offer offer;
    PrefixDigest prefix;
    /// The receiver may hold its answer until something changes.
    bool is_idle = false;
    bool is_leaving = false;

    bool operator==(const Request&) const = default;
};

using State = FileState;

inline bool is_final(State state) {
    return state >= State::stored;
}

/// While `checking`, the receiver wants the digest of the first `have` bytes. While `receiving`, it
/// wants the parts from `have` to `limit`, and at the end the whole file's digest.
struct Status {
    State state = State::queued;
    std::uint64_t have = 0;
    std::uint64_t limit = 0;
    /// Where parts go. When either changes, all that was sent beyond `have` is void.
    std::string topic;
    std::uint64_t stream = 0;
    std::string reason;
    bool takes_holes = false;

    bool operator==(const Status&) const = default;
};

struct Part {
    std::uint64_t stream = 0;
    std::uint64_t offset = 0;
    Bytes data;
    std::uint64_t hole_bytes = 0; ///< Zeros that follow the data, and are neither sent nor written.
};

std::string encode(const Request& request);
std::string encode(const Status& status);

/// These throw std::runtime_error.
Request decode_request(std::string_view payload);
Status decode_status(std::string_view payload);

} // namespace trunkline::client::file
