#pragma once

// All that the store asks of a disk, so that the simulator can give it one that fails. Every method
// may throw std::system_error.

#include "base/bytes.hh"

#include <map>
#include <memory>
#include <string>

struct sqlite3;

namespace trunkline::storage {

class File {
public:
    virtual ~File() = default;

    /// Returns how much there was.
    virtual std::size_t read(std::uint64_t offset, MutableBytes into) = 0;
    virtual void append(Bytes bytes) = 0;
    /// If it fails, what was appended since the last one may be lost although it can be read.
    virtual void sync() = 0;
    /// From now on a read gives what the disk has.
    virtual void drop_cache() {}
};

/// One folder.
class Disk {
public:
    virtual ~Disk() = default;

    /// Its files, with their sizes.
    virtual std::map<std::string, std::uint64_t> list() = 0;
    virtual std::unique_ptr<File> open(const std::string& name) = 0;
    virtual std::unique_ptr<File> create(const std::string& name) = 0;
    virtual void rename(const std::string& from, const std::string& to) = 0;
    virtual void remove(const std::string& name) = 0;
    /// Until then, a power cut can undo any of the last three.
    virtual void sync_names() = 0;

    /// It stays the disk's. A commit outlasts the process, and once it is synced, the power.
    virtual sqlite3* catalogue() = 0;
    virtual void sync_catalogue() = 0;
};

} // namespace trunkline::storage
