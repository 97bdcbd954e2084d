#include "client/file/disk.hh"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>

#include <fstream>

namespace trunkline::client::file {
namespace {

constexpr std::time_t partial_lifetime_s = 7 * 24 * 3600;
constexpr std::uint64_t writeback_bytes = 16 * mib;
constexpr const char* cannot_write = "the receiver cannot write it";
constexpr const char* name_is_taken =
    "the receiver has another file of that name, and was not started with --overwrite";

/// False if the file ends first.
bool read_exactly(int fd, std::uint64_t offset, MutableBytes into) {
    while (!into.empty()) {
        const ssize_t count = ::pread(fd, into.data(), into.size(), static_cast<off_t>(offset));
        require_success(count >= 0, "cannot read it");
        if (count == 0) {
            return false;
        }
        into = into.subspan(count);
        offset += count;
    }
    return true;
}

/// umask(2) reads it only by changing it, which other threads would see, so that is a last resort.
mode_t current_umask() {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with("Umask:")) {
            return std::stoul(line.substr(line.find(':') + 1), nullptr, 8);
        }
    }
    const mode_t mask = ::umask(077);
    ::umask(mask);
    return mask;
}

/// Opens and locks a partial file, since two receivers may share a folder.
Descriptor claim_partial(int folder, const std::string& name, int flags, struct stat& held) {
    Descriptor fd(
        ::openat(folder, name.c_str(), flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    require_success(fd.get() >= 0, cannot_write);
    const int locked = ::flock(fd.get(), LOCK_EX | LOCK_NB);
    require_success(locked >= 0 || errno == EWOULDBLOCK, cannot_write);
    require_success(::fstat(fd.get(), &held) >= 0, cannot_write);
    // The lock's last holder may have renamed it since it was opened.
    if (struct stat named{}; locked < 0 ||
                             ::fstatat(folder, name.c_str(), &named, AT_SYMLINK_NOFOLLOW) < 0 ||
                             named.st_ino != held.st_ino) {
        throw std::runtime_error("another receiver is writing that name in the same folder");
    }
    if (!S_ISREG(held.st_mode) || held.st_nlink != 1) {
        throw std::runtime_error("the receiver's " + name + " is not a plain file");
    }
    return fd;
}

Descriptor open_source(int folder, const std::string& path, int flags) {
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    Descriptor fd(
        ::openat(folder, path.c_str(), flags | O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    require_success(fd.get() >= 0, "cannot open " + path);
    return fd;
}

std::string last_name_in(const std::string& path) {
    return path.substr(path.rfind('/') + 1);
}

/// The folder within `top` that holds the last name of a valid `path`. Folders on the way that are
/// missing are made with `mode`, or without one there is no result.
Descriptor open_parent(int top, const std::string& path, std::optional<mode_t> mode = {}) {
    constexpr int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    Descriptor folder(::openat(top, ".", flags));
    require_success(folder.get() >= 0, cannot_write);
    for (std::size_t at = 0, slash = 0; (slash = path.find('/', at)) != path.npos; at = slash + 1) {
        const std::string name = path.substr(at, slash - at);
        if (mode && ::mkdirat(folder.get(), name.c_str(), *mode) == 0) {
            ::fsync(folder.get());
        } else {
            require_success(!mode || errno == EEXIST, cannot_write);
        }
        Descriptor inner(::openat(folder.get(), name.c_str(), flags));
        if (!inner && errno == ENOENT && !mode) {
            return {};
        }
        if (!inner && (errno == ENOTDIR || errno == ELOOP)) {
            throw std::runtime_error("the receiver's " + path.substr(0, slash) +
                                     " is a file or a link, and not a folder");
        }
        require_success(inner.get() >= 0, cannot_write);
        folder = std::move(inner);
    }
    return folder;
}

/// It lies in the top folder whatever its path, so that one look there finds all that are stale.
class PartialDiskFile final : public PartialFile {
public:
    // The name is a hash, since the file's own may leave no room for a prefix.
    PartialDiskFile(int folder, std::string final_name, mode_t mode, IfPresent if_present)
        : folder_(folder), final_name_(std::move(final_name)),
          name_(std::string(partial_prefix) + sha256_of(final_name_)), mode_(mode),
          if_present_(if_present) {
        struct stat held{};
        fd_ = claim_partial(folder_, name_, O_CREAT, held);
        size_ = held.st_size;
    }

    ~PartialDiskFile() override {
        if (!is_committed_ && (size_ == 0 || must_discard_)) {
            ::unlinkat(folder_, name_.c_str(), 0);
        }
    }

    std::uint64_t size() const override { return size_; }

    void read(std::uint64_t offset, MutableBytes into) override {
        if (!read_exactly(fd_.get(), offset, into)) {
            throw std::runtime_error("the receiver's unfinished copy was cut short");
        }
    }

    void append(Bytes data) override {
        const std::uint64_t size_before = size_;
        while (!data.empty()) {
            const ssize_t count =
                ::pwrite(fd_.get(), data.data(), data.size(), static_cast<off_t>(size_));
            require_written(count);
            data = data.subspan(count);
            size_ += count;
        }
        // Keeps pace with the disk, so that the last fsync does not outlast the sender's timeout.
        if (size_ / writeback_bytes != size_before / writeback_bytes) {
            require_written(::sync_file_range(fd_.get(), 0, 0,
                                              SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE));
        }
    }

    void append_hole(std::uint64_t bytes) override {
        require_written(::ftruncate(fd_.get(), static_cast<off_t>(size_ + bytes)));
        size_ += bytes;
    }

    void clear() override {
        require_written(::ftruncate(fd_.get(), 0));
        size_ = 0;
    }

    void commit() override {
        require_written(::fsync(fd_.get()));
        ::fchmod(fd_.get(), mode_); // Not every file system has modes.
        const Descriptor parent = open_parent(folder_, final_name_, 0777);
        const int result = take_name(parent.get());
        if (result < 0 && errno == EEXIST) {
            must_discard_ = true;
            throw std::runtime_error(name_is_taken);
        }
        require_written(result);
        is_committed_ = true;
        ::fsync(parent.get());
    }

private:
    int take_name(int parent) const {
        const std::string last_name = last_name_in(final_name_);
        const char *from = name_.c_str(), *to = last_name.c_str();
        const unsigned flags = if_present_ == IfPresent::fail ? RENAME_NOREPLACE : 0;
        const int result = ::renameat2(folder_, from, parent, to, flags);
        if (result == 0 || errno != EINVAL) {
            return result;
        }
        // NFS takes no flags.
        return ::linkat(folder_, from, parent, to, 0) < 0 ? -1 : ::unlinkat(folder_, from, 0);
    }

    /// A partial file that has filled the disk is not left to keep it full.
    void require_written(long result) {
        must_discard_ = result < 0;
        require_success(result >= 0, cannot_write);
    }

    int folder_;
    std::string final_name_;
    std::string name_;
    mode_t mode_;
    IfPresent if_present_;
    Descriptor fd_;
    std::uint64_t size_ = 0;
    bool must_discard_ = false;
    bool is_committed_ = false;
};

} // namespace

DiskFile::DiskFile(int folder, const std::string& path, int flags)
    : DiskFile(open_source(folder, path, flags)) {}

DiskFile::DiskFile(Descriptor fd) : fd_(std::move(fd)) {
    require_success(::fstat(fd_.get(), &opened_as_) >= 0, "cannot read it");
    if (S_ISDIR(opened_as_.st_mode)) {
        throw std::runtime_error("it is a folder, and not a file");
    }
    // Files in /proc claim to be empty.
    if (std::byte first{};
        !S_ISREG(opened_as_.st_mode) || (size() == 0 && read_exactly(fd_.get(), 0, {&first, 1}))) {
        throw std::runtime_error("it is not a regular file: send its content as standard input");
    }
}

void DiskFile::read(std::uint64_t offset, MutableBytes into) {
    const bool is_whole = read_exactly(fd_.get(), offset, into);
    struct stat now{};
    require_success(::fstat(fd_.get(), &now) >= 0, "cannot read it");
    if (!is_whole || now.st_size != opened_as_.st_size ||
        now.st_mtim.tv_sec != opened_as_.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != opened_as_.st_mtim.tv_nsec) {
        throw std::runtime_error("it changed while it was being read");
    }
}

std::uint64_t DiskFile::hole_bytes() const {
    return size() - std::min<std::uint64_t>(size(), opened_as_.st_blocks * S_BLKSIZE);
}

Extent DiskFile::extent_at(std::uint64_t offset) {
    if (offset < extent_from_ || offset >= extent_.end) {
        const auto from = static_cast<off_t>(offset);
        // lseek() fails with ENXIO in a hole that ends the file.
        const off_t data = ::lseek(fd_.get(), from, SEEK_DATA);
        const bool is_hole = data > from || (data < 0 && errno == ENXIO);
        const off_t end = is_hole ? data : ::lseek(fd_.get(), from, SEEK_HOLE);
        extent_ = {end > from ? static_cast<std::uint64_t>(end) : size(), is_hole};
        extent_from_ = offset;
    }
    return extent_;
}

std::string DiskFile::identity() const {
    utsname host{};
    ::uname(&host);
    return sha256_of(std::string(host.nodename) + " " + std::to_string(opened_as_.st_dev) + " " +
                     std::to_string(opened_as_.st_ino));
}

Folder::Folder(const std::string& path, IfPresent if_present)
    : path_(path), if_present_(if_present), umask_(current_umask()) {
    const std::string what = "cannot receive into " + path;
    if (std::error_code error; !std::filesystem::create_directories(path, error) && error) {
        throw std::system_error(error, what);
    }
    fd_ = Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    require_success(fd_.get() >= 0, what);
    require_success(::faccessat(fd_.get(), ".", W_OK | X_OK, AT_EACCESS) >= 0, what);
}

std::unique_ptr<ReadableFile> Folder::find_existing(const Offer& offer) {
    const Descriptor parent = open_parent(fd_.get(), offer.name);
    const std::string name = last_name_in(offer.name);
    struct stat found{};
    if (!parent || ::fstatat(parent.get(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(found.st_mode) || ::faccessat(parent.get(), name.c_str(), R_OK, AT_EACCESS) < 0) {
        return nullptr;
    }
    auto existing = std::make_unique<DiskFile>(parent.get(), name, O_NOFOLLOW);
    return existing->size() == offer.size ? std::move(existing) : nullptr;
}

std::unique_ptr<PartialFile> Folder::open_partial(const Offer& offer) {
    require_free_name(offer.name);
    auto partial =
        std::make_unique<PartialDiskFile>(fd_.get(), offer.name, offer.mode & ~umask_, if_present_);
    require_room(offer.size - std::min(offer.size, partial->size() + offer.hole_bytes));
    return partial;
}

void Folder::make_folder(const Offer& offer) {
    open_parent(fd_.get(), offer.name, offer.mode | S_IRWXU); // Or it could not be filled.
}

void Folder::require_free_name(const std::string& name) const {
    const Descriptor parent = open_parent(fd_.get(), name);
    if (!parent) {
        return;
    }
    struct stat found{};
    // The unfinished file lies in the top folder, and is renamed.
    if (struct stat top{}; ::fstat(fd_.get(), &top) == 0 && ::fstat(parent.get(), &found) == 0 &&
                           found.st_dev != top.st_dev) {
        throw std::runtime_error("at the receiver, its folder is on another file system");
    }
    if (::fstatat(parent.get(), last_name_in(name).c_str(), &found, AT_SYMLINK_NOFOLLOW) < 0) {
        require_success(errno == ENOENT, cannot_write);
    } else if (S_ISDIR(found.st_mode)) {
        throw std::runtime_error("the receiver has a folder of that name");
    } else if (if_present_ == IfPresent::fail) {
        throw std::runtime_error(name_is_taken);
    }
}

void Folder::require_room(std::uint64_t bytes) const {
    struct statvfs disk{};
    // A file system without a size reports no blocks at all.
    if (::fstatvfs(fd_.get(), &disk) == 0 && disk.f_blocks > 0 &&
        bytes > disk.f_bavail * disk.f_frsize) {
        throw std::system_error(ENOSPC, std::generic_category(),
                                "the receiver needs " + std::to_string(bytes) + " bytes and has " +
                                    std::to_string(disk.f_bavail * disk.f_frsize));
    }
}

void Folder::sweep() {
    std::error_code ignored;
    for (std::filesystem::directory_iterator entry(path_, ignored), end; entry != end;
         entry.increment(ignored)) {
        const std::string name = entry->path().filename();
        struct stat partial{};
        if (!name.starts_with(partial_prefix) ||
            ::fstatat(fd_.get(), name.c_str(), &partial, AT_SYMLINK_NOFOLLOW) < 0 ||
            std::time(nullptr) - partial.st_mtime < partial_lifetime_s) {
            continue;
        }
        try {
            const Descriptor lock = claim_partial(fd_.get(), name, 0, partial);
            ::unlinkat(fd_.get(), name.c_str(), 0);
        } catch (const std::runtime_error&) {
            continue; // It is in use again, or is not this user's to remove.
        }
    }
}

} // namespace trunkline::client::file
