#pragma once

#include "base/os/descriptor.hh"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstdint>
#include <string_view>

namespace trunkline {

enum class SocketFile : std::uint8_t { live, stale, unknown };

/// Whether a server of connections listens there. The probe is of the wrong type on purpose, so
/// that the server never sees it.
inline SocketFile probe_socket_file(std::string_view path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    const Descriptor probe(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (::connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
        return SocketFile::unknown;
    }
    return errno == EPROTOTYPE     ? SocketFile::live
           : errno == ECONNREFUSED ? SocketFile::stale
                                   : SocketFile::unknown;
}

} // namespace trunkline
