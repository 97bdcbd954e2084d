#include "cli/file/disk_file.hh"

#include "cli/file/hasher.hh"

#include <fcntl.h>
#include <sys/utsname.h>

#include <system_error>

namespace trunkline::cli::file {

void require_success(long result, const char* what) {
    if (result < 0) {
        throw std::system_error(errno, std::generic_category(), what);
    }
}

bool read_exactly(int fd, std::uint64_t offset, MutableBytes into) {
    while (!into.empty()) {
        const ssize_t count = ::pread(fd, into.data(), into.size(), static_cast<off_t>(offset));
        require_success(count, "cannot read it");
        if (count == 0) {
            return false;
        }
        into = into.subspan(count);
        offset += count;
    }
    return true;
}

// Without O_NONBLOCK, opening a FIFO would wait for a writer.
DiskFile::DiskFile(int folder, const std::string& path, int flags)
    : fd_(::openat(folder, path.c_str(), flags | O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) {
    if (!fd_ || ::fstat(fd_.get(), &opened_as_) < 0) {
        throw std::system_error(errno, std::generic_category(), "cannot open " + path);
    }
    if (S_ISDIR(opened_as_.st_mode)) {
        throw std::runtime_error("it is a folder: name its files, or send an archive");
    }
    // Files in /proc claim to be empty.
    if (std::byte first{};
        !S_ISREG(opened_as_.st_mode) || (size() == 0 && read_exactly(fd_.get(), 0, {&first, 1}))) {
        throw std::runtime_error("it is not a regular file: save its content to one first");
    }
}

void DiskFile::read(std::uint64_t offset, MutableBytes into) {
    const bool is_whole = read_exactly(fd_.get(), offset, into);
    struct stat now{};
    require_success(::fstat(fd_.get(), &now), "cannot read it");
    if (!is_whole || now.st_size != opened_as_.st_size ||
        now.st_mtim.tv_sec != opened_as_.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != opened_as_.st_mtim.tv_nsec) {
        throw std::runtime_error("it changed while it was being read");
    }
}

std::string DiskFile::identity() const {
    utsname host{};
    ::uname(&host);
    return sha256_of(std::string(host.nodename) + " " + std::to_string(opened_as_.st_dev) + " " +
                     std::to_string(opened_as_.st_ino));
}

} // namespace trunkline::cli::file
