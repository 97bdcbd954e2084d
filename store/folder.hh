#pragma once

#include "base/os/descriptor.hh"
#include "store/disk.hh"

#include <filesystem>

namespace trunkline::storage {

/// A real folder, which it makes if need be, and locks.
class Folder final : public Disk {
public:
    explicit Folder(std::filesystem::path path);

    /// A quarter of the file system, if that much can be had.
    std::uint64_t fair_share_bytes();

    std::map<std::string, std::uint64_t> list() override;
    std::unique_ptr<File> open(const std::string& name) override;
    std::unique_ptr<File> create(const std::string& name) override;
    void rename(const std::string& from, const std::string& to) override;
    void remove(const std::string& name) override;
    void sync_names() override;
    sqlite3* catalogue() override { return catalogue_.get(); }
    void sync_catalogue() override;

private:
    std::filesystem::path path_;
    Descriptor folder_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> catalogue_;
};

} // namespace trunkline::storage
