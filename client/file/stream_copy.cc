#include "client/file/stream_copy.hh"

#include "client/file/protocol.hh"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <cstdlib>

namespace trunkline::client::file {
namespace {

constexpr int check_interval_ms = 100;
constexpr const char* cannot_read_input = "cannot read the input";

Descriptor copy_of_stream(int stream, const std::function<void()>& check) {
    // /tmp is often in memory.
    const char* const chosen = std::getenv("TMPDIR");
    const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
    const std::string cannot_copy = "cannot keep the input in " + folder + " (see TMPDIR)";
    std::string path = folder + "/trunkline-input-XXXXXX";
    Descriptor copy(::mkostemp(path.data(), O_CLOEXEC));
    require_success(copy && ::unlink(path.c_str()) == 0, cannot_copy);
    ::fchmod(copy.get(), 0666); // It arrives as a shell's redirection would make it.
    for (std::vector<std::byte> buffer(part_bytes);;) {
        check();
        if (pollfd input{stream, POLLIN, 0}; ::poll(&input, 1, check_interval_ms) <= 0) {
            continue;
        }
        const ssize_t count = ::read(stream, buffer.data(), buffer.size());
        if (count == 0) {
            return copy;
        }
        require_success(count > 0 || errno == EAGAIN || errno == EINTR, cannot_read_input);
        for (ssize_t done = 0; done < count;) {
            const ssize_t written = ::write(copy.get(), buffer.data() + done, count - done);
            require_success(written >= 0, cannot_copy);
            done += written;
        }
    }
}

} // namespace

Descriptor as_regular_file(int stream, const std::function<void()>& check) {
    struct stat found{};
    require_success(::fstat(stream, &found) == 0, cannot_read_input);
    // Files in /proc and /sys have no blocks, and sizes that are not true.
    if (!S_ISREG(found.st_mode) || found.st_blocks == 0 || ::lseek(stream, 0, SEEK_CUR) != 0) {
        return copy_of_stream(stream, check);
    }
    Descriptor same(::fcntl(stream, F_DUPFD_CLOEXEC, 0));
    require_success(same.get() >= 0, cannot_read_input);
    return same;
}

} // namespace trunkline::client::file
