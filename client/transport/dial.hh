#pragma once

#include "base/address.hh"
#include "client/transport/waiter.hh"
#include "tls/context.hh"

namespace trunkline::client {

/// Makes sockets to one gateway, over its local socket or over TCP.
class Dialler {
public:
    /// Checks the options and loads the TLS files. The fallbacks come after the first choice.
    static std::vector<Dialler> all_in(const Options& options);

    /// A program can run for longer than a gateway stays trusted. Throws `bad_credentials`.
    void reload_revocations();

    /// A connected socket that does not block.
    Descriptor dial(Waiter& waiter, Time deadline) const;

    /// Null for the local socket.
    const tls::Context* tls() const { return tls_ ? &*tls_ : nullptr; }

    /// Throws the error for a failed attempt to connect.
    [[noreturn]] void fail(ErrorCode code, std::string_view reason) const;

private:
    explicit Dialler(std::string socket_path) : name_(std::move(socket_path)) {}
    Dialler(const std::string& address, const tls::Files& files, std::string crl);

    void load_credentials();
    Descriptor dial_local(Waiter& waiter, Time deadline) const;
    Descriptor dial_tcp(Waiter& waiter, Time deadline) const;

    std::string name_; // The socket's path, or host:port.
    HostPort address_;
    tls::Files files_;
    std::string crl_;
    std::optional<tls::Context> tls_;
};

} // namespace trunkline::client
