#include "gateway/state/state_dir.hh"

#include "base/text/decimal.hh"
#include "wire/local_socket.hh"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstring>
#include <fstream>
#include <thread>

namespace trunkline::gateway {
namespace {

constexpr std::string_view published_name = "publishing";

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

void write_topics(const std::filesystem::path& path, std::ios::openmode mode,
                  const std::vector<std::uint64_t>& topics) {
    std::ofstream file(path, mode);
    for (const std::uint64_t topic : topics) {
        file << topic << '\n';
    }
}

// An empty file stands for every topic, so a crash must not leave one. There is no sync, since the
// frames do not wait for this.
void replace_topics(const std::filesystem::path& path, const std::vector<std::uint64_t>& topics) {
    const std::string draft = path.string() + ".new";
    write_topics(draft, std::ios::trunc, topics);
    std::rename(draft.c_str(), path.c_str());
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

// It writes the file again, which keeps it short however often the gateway crashes.
ctrl::TopicSet StateDir::published_topics() const {
    ctrl::TopicSet topics;
    if (std::ifstream file(path() / published_name); file) {
        std::vector<std::uint64_t> named;
        for (std::string line; std::getline(file, line);) {
            // A line that the crash cut short could be any topic's.
            named.push_back(file.eof() ? ctrl::TopicSet::every_topic
                                       : parse_decimal<std::uint64_t>(line).value_or(
                                             ctrl::TopicSet::every_topic));
        }
        topics.add_named(named);
        replace_topics(path() / published_name, {topics.begin(), topics.end()});
    }
    return topics;
}

void StateDir::note_published(const std::vector<std::uint64_t>& topics) const {
    std::error_code ignored;
    const std::filesystem::path file = path() / published_name;
    std::filesystem::exists(file, ignored) ? write_topics(file, std::ios::app, topics)
                                           : replace_topics(file, topics);
}

void StateDir::forget_published() const {
    ::unlink((path() / published_name).c_str());
}

StateDir::~StateDir() {
    ::unlink(socket_path_.c_str());
}

} // namespace trunkline::gateway
