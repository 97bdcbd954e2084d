#pragma once

// All that the protocol knows of disks. A failure is a std::runtime_error, worded for both ends.

#include "cli/file/protocol.hh"

#include <memory>

namespace trunkline::cli::file {

class ReadableFile {
public:
    virtual ~ReadableFile() = default;

    virtual std::uint64_t size() const = 0;
    /// Fills all of `into`.
    virtual void read(std::uint64_t offset, MutableBytes into) = 0;
};

/// What has arrived of a file, under a temporary name. It stays on disk unless it is empty.
class PartialFile : public ReadableFile {
public:
    virtual void append(Bytes data) = 0;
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
};

} // namespace trunkline::cli::file
