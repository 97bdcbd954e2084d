#pragma once

// All that the protocol knows of disks. A failure is a std::runtime_error, worded for both ends.

#include "client/file/protocol.hh"

#include <openssl/types.h>

namespace trunkline::client::file {

/// A stretch of a file that is all data or all hole.
struct Extent {
    std::uint64_t end = 0;
    bool is_hole = false;
};

class ReadableFile {
public:
    virtual ~ReadableFile() = default;

    virtual std::uint64_t size() const = 0;
    /// Fills all of `into`.
    virtual void read(std::uint64_t offset, MutableBytes into) = 0;
    /// The one that holds `offset`, which is within the file.
    virtual Extent extent_at(std::uint64_t /*offset*/) { return {size()}; }
};

/// What has arrived of a file, under a temporary name. It stays on disk unless it is empty.
class PartialFile : public ReadableFile {
public:
    virtual void append(Bytes data) = 0;
    virtual void append_hole(std::uint64_t bytes) = 0;
    virtual void clear() = 0;
    /// Makes it durable, and then gives it its name.
    virtual void commit() = 0;
};

class Store {
public:
    virtual ~Store() = default;

    /// The file that has the offer's name and size, or null.
    virtual std::unique_ptr<ReadableFile> find_existing(const Offer& offer) = 0;
    /// With what earlier attempts left in it. Throws if the file could not be stored.
    virtual std::unique_ptr<PartialFile> open_partial(const Offer& offer) = 0;
    /// One that is there already is left as it is.
    virtual void make_folder(const Offer& offer) = 0;
};

/// The digest of a file's beginning, as that grows.
class Hasher {
public:
    /// Throws std::runtime_error unless `hash` is "sha256" or "md5".
    explicit Hasher(std::string_view hash);

    void add(Bytes data);
    void add_zeros(std::uint64_t count);
    /// Reads and adds one part on the way to `end`, so that a long file holds nothing else up.
    void step_towards(std::uint64_t end, ReadableFile& content);

    std::uint64_t bytes() const { return bytes_; }
    PrefixDigest prefix() const;

private:
    using Context = std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>;

    Context context_;
    std::uint64_t bytes_ = 0;
};

std::string sha256_of(std::string_view text);

} // namespace trunkline::client::file
