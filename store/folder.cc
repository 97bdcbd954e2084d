#include "store/folder.hh"

#include "store/catalogue.hh"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace trunkline::storage {
namespace {

class RealFile final : public File {
public:
    RealFile(const Descriptor& folder, const std::string& name, int flags)
        : name_(name), file_(::openat(folder.get(), name.c_str(), flags | O_CLOEXEC, 0600)) {
        require_success(bool(file_), "cannot open " + name_);
    }

    std::size_t read(std::uint64_t offset, MutableBytes into) override {
        std::size_t total = 0;
        for (ssize_t count = 1; count > 0 && total < into.size(); total += count) {
            count = ::pread(file_.get(), into.data() + total, into.size() - total,
                            static_cast<off_t>(offset + total));
            require(count >= 0, "cannot read ");
        }
        return total;
    }

    void append(Bytes bytes) override {
        while (!bytes.empty()) {
            const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
            require(count >= 0, "cannot write ");
            bytes = bytes.subspan(count);
        }
    }

    void sync() override { require(::fdatasync(file_.get()) == 0, "cannot sync "); }
    void drop_cache() override { ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_DONTNEED); }

private:
    void require(bool succeeded, const char* what) const {
        if (const int error = errno; !succeeded) {
            throw std::system_error(error, std::generic_category(), what + name_);
        }
    }

    std::string name_;
    Descriptor file_;
};

Descriptor open_folder(const std::filesystem::path& path) {
    Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    require_success(bool(folder), "cannot open the folder");
    return folder;
}

// Frames are as private as their tenants' certificates.
void make_folder(const std::filesystem::path& path) {
    if (!std::filesystem::exists(path)) {
        std::filesystem::create_directories(path.parent_path());
        require_success(::mkdir(path.c_str(), 0700) == 0, "cannot make the folder");
        for (const std::filesystem::path& above : {path / "..", path / "../.."}) {
            ::fsync(Descriptor(::open(above.c_str(), O_RDONLY | O_CLOEXEC)).get());
        }
    }
}

} // namespace

Folder::Folder(std::filesystem::path path)
    : path_(std::move(path)), catalogue_(nullptr, ::sqlite3_close) {
    make_folder(path_);
    folder_ = open_folder(path_);
    require_success(::flock(folder_.get(), LOCK_EX | LOCK_NB) == 0, "another gateway is using it");
    sqlite3* database = nullptr;
    // The folder's lock stands in for SQLite's, which a read-only disk would refuse.
    const int result = ::sqlite3_open_v2((path_ / "catalogue.db").c_str(), &database,
                                         SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, "unix-none");
    catalogue_.reset(database);
    require_sqlite(database, result);
    // It cannot be read without its write-ahead log, and a read-only disk could not make that.
    int keeps_log = 1;
    ::sqlite3_file_control(database, "main", SQLITE_FCNTL_PERSIST_WAL, &keeps_log);
    // With an exclusive lock SQLite needs no shared-memory file, which a full disk would refuse.
    require_sqlite(database, ::sqlite3_exec(database,
                                            "PRAGMA locking_mode = EXCLUSIVE;"
                                            "PRAGMA journal_mode = WAL;"
                                            "PRAGMA synchronous = NORMAL;",
                                            nullptr, nullptr, nullptr));
}

std::uint64_t Folder::fair_share_bytes() {
    const std::filesystem::space_info space = std::filesystem::space(path_);
    std::uint64_t own_bytes = 0;
    for (const auto& [name, bytes] : list()) {
        own_bytes += bytes;
    }
    return std::min<std::uint64_t>(space.capacity / 4, (space.available + own_bytes) / 4 * 3);
}

std::map<std::string, std::uint64_t> Folder::list() {
    std::map<std::string, std::uint64_t> files;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
        if (entry.is_regular_file()) {
            files.emplace(entry.path().filename(), entry.file_size());
        }
    }
    return files;
}

std::unique_ptr<File> Folder::open(const std::string& name) {
    return std::make_unique<RealFile>(folder_, name, O_RDONLY);
}

std::unique_ptr<File> Folder::create(const std::string& name) {
    return std::make_unique<RealFile>(folder_, name, O_RDWR | O_CREAT | O_TRUNC);
}

void Folder::rename(const std::string& from, const std::string& to) {
    std::filesystem::rename(path_ / from, path_ / to);
}

void Folder::remove(const std::string& name) {
    std::filesystem::remove(path_ / name);
}

void Folder::sync_names() {
    require_success(::fsync(folder_.get()) == 0, "cannot sync the folder");
}

// A checkpoint syncs the write-ahead log, and then the database.
void Folder::sync_catalogue() {
    require_sqlite(catalogue(),
                   ::sqlite3_wal_checkpoint_v2(catalogue(), nullptr, SQLITE_CHECKPOINT_FULL,
                                               nullptr, nullptr));
}

} // namespace trunkline::storage
