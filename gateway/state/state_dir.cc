#include "gateway/state/state_dir.hh"

#include "wire/local_socket.hh"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstring>
#include <fstream>
#include <thread>

namespace trunkline::gateway {
namespace {

// A gateway that has just been killed holds its lock until the kernel has taken it apart.
bool lock(int folder) {
    for (int attempt = 0; attempt < 100; ++attempt) {
        if (::flock(folder, LOCK_EX | LOCK_NB) == 0) {
            return true;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return false;
}

std::filesystem::path default_lasting_dir() {
    const char* const home = std::getenv("HOME");
    if (const char* dir = std::getenv("XDG_STATE_HOME")) {
        return std::filesystem::path(dir) / "trunkline";
    }
    return ::geteuid() == 0 || home == nullptr
               ? "/var/lib/trunkline"
               : std::filesystem::path(home) / ".local/state/trunkline";
}

} // namespace

StateDir::StateDir(const std::string& configured)
    : lasting_path_(configured.empty() ? default_lasting_dir().string() : configured) {
    const std::filesystem::path dir = configured.empty() ? wire::default_runtime_dir() : configured;
    std::error_code error;
    std::filesystem::create_directories(dir, error);
    lock_ = Descriptor(::open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status{};
    if (!lock_ || ::fstat(lock_.get(), &status) != 0) {
        throw std::runtime_error("cannot use " + dir.string() + ": " +
                                 (error ? error.message() : std::strerror(errno)) +
                                 "; check state_dir");
    }
    // The usual folder may be under /tmp, where another user could have made it first.
    if (configured.empty() && status.st_uid != ::geteuid()) {
        throw std::runtime_error(dir.string() + " belongs to another user; set state_dir");
    }
    if (!lock(lock_.get())) {
        throw std::runtime_error("another gateway is using " + dir.string() +
                                 "; give each its own state_dir");
    }
    socket_path_ = dir / wire::local_socket_name;
    ::unlink(socket_path_.c_str());
}

bool StateDir::has_crash_flag() const {
    return ::access((path() / "publishing").c_str(), F_OK) == 0;
}

void StateDir::set_crash_flag(bool is_set) const {
    const std::filesystem::path flag = path() / "publishing";
    if (is_set) {
        std::ofstream(flag).close();
    } else {
        ::unlink(flag.c_str());
    }
}

StateDir::~StateDir() {
    ::unlink(socket_path_.c_str());
}

} // namespace trunkline::gateway
