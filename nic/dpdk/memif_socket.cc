#include "nic/dpdk/memif_socket.hh"

#include "base/os/unix_socket.hh"

#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

namespace trunkline::nic::dpdk {

// The defaults are the driver's.
MemifSocket::MemifSocket(const DeviceName& device)
    : path_(device.option("socket").value_or("/run/memif.sock")),
      is_abstract_(device.option("socket-abstract") != "no"),
      is_server_(device.option("role") == "server") {}

void MemifSocket::remove_if_stale() const {
    std::error_code error;
    if (!is_server_ || is_abstract_ || !std::filesystem::is_socket(path_, error)) {
        return;
    }
    if (probe_socket_file(path_) == SocketFile::stale) {
        ::unlink(path_.c_str());
    }
}

std::vector<int> MemifSocket::descriptors() const {
    std::vector<int> found;
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
         entry.increment(error)) {
        if (const int fd = std::stoi(entry->path().filename()); is_ours(fd)) {
            found.push_back(fd);
        }
    }
    return found;
}

bool MemifSocket::is_ours(int fd) const {
    sockaddr_un address{};
    socklen_t size = sizeof address;
    const auto name_of_server = is_server_ ? ::getsockname : ::getpeername;
    if (name_of_server(fd, reinterpret_cast<sockaddr*>(&address), &size) != 0 ||
        address.sun_family != AF_UNIX) {
        return false;
    }
    if (is_abstract_) {
        return address.sun_path[0] == '\0' && path_ == address.sun_path + 1;
    }
    // The server may have reached the same file by another path.
    std::error_code error;
    return path_ == address.sun_path || std::filesystem::equivalent(path_, address.sun_path, error);
}

} // namespace trunkline::nic::dpdk
