#pragma once

#include "base/os/descriptor.hh"
#include "base/os/whole_file.hh"
#include "cli/file/storage.hh"

namespace trunkline::cli::file {

/// The receiving folder. Nothing is opened but directly in it, and no link is followed.
class Folder final : public Store {
public:
    /// Creates it if need be.
    Folder(const std::string& path, IfPresent if_present);

    std::unique_ptr<ReadableFile> find_existing(const Offer& offer) override;
    std::unique_ptr<PartialFile> open_partial(const Offer& offer) override;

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

} // namespace trunkline::cli::file
