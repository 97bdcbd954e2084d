#pragma once

#include "tls/identity.hh"

#include <memory>

struct ssl_ctx_st;

namespace trunkline::tls {

/// Paths of PEM files. `ca` may hold several authorities, and `cert` a chain, leaf first.
struct Files {
    std::string ca;
    std::string cert;
    std::string key;
};

/// Our credentials and whom we trust. It never changes, so threads can share it, and its sessions
/// may outlive it.
class Context {
public:
    /// Throws std::runtime_error, naming the file and the cause.
    explicit Context(const Files& files);

    const Identity& identity() const { return identity_; }

private:
    friend class Session;

    std::shared_ptr<ssl_ctx_st> context_;
    Identity identity_;
};

} // namespace trunkline::tls
