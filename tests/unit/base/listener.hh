#pragma once

#include "base/os/descriptor.hh"

#include <arpa/inet.h>
#include <poll.h>

namespace trunkline {

/// A TCP port on loopback.
struct TestListener {
    enum class Manner : std::uint8_t { answers, refuses, silent };

    TestListener(Manner manner, const char* ip, std::uint16_t port = 0) {
        auto& v4 = reinterpret_cast<sockaddr_in&>(address);
        auto& v6 = reinterpret_cast<sockaddr_in6&>(address);
        auto* generic = reinterpret_cast<sockaddr*>(&address);
        if (::inet_pton(AF_INET, ip, &v4.sin_addr) == 1) {
            v4.sin_family = AF_INET;
            v4.sin_port = htons(port);
        } else {
            v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
            ::inet_pton(AF_INET6, ip, &v6.sin6_addr);
        }
        socket = Descriptor(::socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        socklen_t size = sizeof address;
        require_success(::bind(socket.get(), generic, size) == 0 &&
                            ::getsockname(socket.get(), generic, &size) == 0,
                        "cannot bind");
        if (manner != Manner::refuses) {
            require_success(::listen(socket.get(), 0) == 0, "cannot listen");
        }
        if (manner == Manner::silent) { // With its backlog full, the kernel drops each SYN.
            filler = Descriptor(::socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
            pollfd queued{socket.get(), POLLIN, 0};
            require_success(::connect(filler.get(), generic, size) == 0 &&
                                ::poll(&queued, 1, -1) == 1,
                            "cannot fill the backlog");
        }
    }

    sockaddr_storage address{};
    Descriptor socket;
    Descriptor filler;
};

} // namespace trunkline
