#pragma once

#include "base/os/descriptor.hh"
#include "cli/file/storage.hh"

#include <sys/stat.h>

namespace trunkline::cli::file {

/// Throws `what` with errno's reason, unless the system call that gave `result` succeeded.
void require_success(long result, const char* what);

/// False if the file ends first.
bool read_exactly(int fd, std::uint64_t offset, MutableBytes into);

/// A regular file as it was when opened. Reading fails once it has changed.
class DiskFile final : public ReadableFile {
public:
    /// As openat(2).
    DiskFile(int folder, const std::string& path, int flags = 0);

    std::uint64_t size() const override { return opened_as_.st_size; }
    void read(std::uint64_t offset, MutableBytes into) override;

    std::uint32_t mode() const { return opened_as_.st_mode & 0777U; }
    /// Tells it from other files, on other hosts too.
    std::string identity() const;

private:
    Descriptor fd_;
    struct stat opened_as_{};
};

} // namespace trunkline::cli::file
