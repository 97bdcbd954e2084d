#pragma once

#include "base/os/descriptor.hh"
#include "base/os/whole_file.hh"
#include "client/file/storage.hh"

#include <sys/stat.h>

namespace trunkline::client::file {

/// A regular file as it was when opened. Reading fails once it has changed.
class DiskFile final : public ReadableFile {
public:
    /// As openat(2).
    DiskFile(int folder, const std::string& path, int flags = 0);
    explicit DiskFile(Descriptor fd);

    std::uint64_t size() const override { return opened_as_.st_size; }
    void read(std::uint64_t offset, MutableBytes into) override;
    Extent extent_at(std::uint64_t offset) override;

    std::uint64_t hole_bytes() const;
    std::uint32_t mode() const { return opened_as_.st_mode & 0777U; }
    /// Tells it from other files, on other hosts too.
    std::string identity() const;

private:
    Descriptor fd_;
    struct stat opened_as_{};
    /// The last one found, since finding its end can take as long as the extent is.
    Extent extent_;
    std::uint64_t extent_from_ = 0;
};

/// The receiving folder. A path is opened one name at a time from it, and no link is followed.
class Folder final : public Store {
public:
    /// Creates it if need be.
    Folder(const std::string& path, IfPresent if_present);

    std::unique_ptr<ReadableFile> find_existing(const Offer& offer) override;
    std::unique_ptr<PartialFile> open_partial(const Offer& offer) override;
    void make_folder(const Offer& offer) override;

    /// Removes the partial files that nobody has written to for a week.
    void sweep();

private:
    void require_free_name(const std::string& name) const;
    void require_room(std::uint64_t bytes) const;

    std::string path_;
    IfPresent if_present_;
    Descriptor fd_;
    mode_t umask_;
};

} // namespace trunkline::client::file
