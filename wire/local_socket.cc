#include "wire/local_socket.hh"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace trunkline::wire {
namespace {

constexpr std::string_view system_runtime_dir = "/run/trunkline";

std::string socket_in(std::string_view dir) {
    return std::string(dir).append("/").append(local_socket_name);
}

} // namespace

std::string default_runtime_dir() {
    if (::geteuid() == 0) {
        return std::string(system_runtime_dir);
    }
    if (const char* dir = std::getenv("XDG_RUNTIME_DIR")) {
        return std::string(dir) + "/trunkline";
    }
    return "/tmp/trunkline-" + std::to_string(::geteuid());
}

std::string default_socket_path() {
    if (const char* path = std::getenv("TRUNKLINE_SOCKET")) {
        return path;
    }
    // The owner matters: anyone can create a folder under /tmp.
    const std::string own = socket_in(default_runtime_dir());
    struct stat status{};
    const bool is_ours = ::stat(own.c_str(), &status) == 0 && status.st_uid == ::geteuid();
    return is_ours ? own : socket_in(system_runtime_dir);
}

} // namespace trunkline::wire
