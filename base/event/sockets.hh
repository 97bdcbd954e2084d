#pragma once

#include "base/address.hh"
#include "base/event/loop.hh"
#include "base/os/descriptor.hh"

namespace trunkline {

/// A connected socket, and who is at the other end.
struct Socket {
    Descriptor descriptor;
    std::string address;
    std::optional<std::uint32_t> uid; // On the local socket.
};

/// Both throw std::runtime_error. `key` is the setting to name if the address cannot be had.
Descriptor listen_tcp(const HostPort& address, std::string_view key);
Descriptor listen_local(const std::string& path);

class Acceptor {
public:
    Acceptor(Loop& loop, Descriptor listener, std::function<void(Socket)> on_accept);

private:
    void accept();

    Descriptor listener_;
    std::function<void(Socket)> on_accept_;
    Watch watch_;
    Timer pause_;
    Time quiet_until_{}; // For the log.
};

/// Resolves and connects. `done` gets a socket, or else the reason why not.
void dial(Loop& loop, const HostPort& target, Duration timeout,
          std::function<void(Socket, std::string error)> done);

/// `done` gets a host's addresses, or else the reason why not. For a literal it runs at once.
void resolve(Loop& loop, const std::string& host,
             std::function<void(std::vector<IpAddress>, std::string error)> done);

/// Keeps what the kernel holds unsent small, so that acknowledgements do not queue behind data.
void limit_unsent_bytes(int fd, int bytes);

} // namespace trunkline
