#pragma once

#include "tls/identity.hh"
#include "tls/trust.hh"

#include <memory>

struct ssl_ctx_st;

namespace trunkline::tls {

/// Paths of PEM files. `ca` may hold several authorities, and `cert` a chain, leaf first.
struct Files {
    std::string ca;
    std::string cert;
    std::string key;
};

/// Who is at the other end of a context's sessions.
enum class Peers : std::uint8_t {
    members,    // Gateways and native clients, each with a certificate that names it.
    any_client, // Clients that may show such a certificate. Without `ca` none is asked for.
    foreign,    // A server whose certificate names no node. Without `cert` we show none.
};

/// Our credentials and whom we trust. It never changes, so threads can share it, and its sessions
/// may outlive it.
class Context {
public:
    /// `trust` adds a revocation list. Throws std::runtime_error, naming the file and the cause.
    explicit Context(const Files& files, Peers peers = Peers::members, Trust trust = {});

    /// Only among members.
    const Identity& identity() const { return identity_; }

    /// Why a member with the same CAs and list would refuse our certificate today, or nothing.
    std::string_view own_fault() const;

private:
    friend class Session;

    std::shared_ptr<ssl_ctx_st> context_;
    Peers peers_;
    Trust trust_;
    Identity identity_;
};

} // namespace trunkline::tls
