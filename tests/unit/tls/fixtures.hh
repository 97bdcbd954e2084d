#pragma once

#include "tests/unit/tls/pipe.hh"
#include "tls/authority.hh"
#include "tls/session.hh"

#include <cstdlib>
#include <filesystem>

namespace trunkline::tls {

/// A certificate authority in a folder that goes away with it.
class TestAuthority {
public:
    TestAuthority() : dir_(std::filesystem::temp_directory_path() / "trunkline-XXXXXX") {
        if (::mkdtemp(dir_.data()) == nullptr) {
            throw std::runtime_error("cannot create " + dir_);
        }
        create_authority(dir_);
    }
    TestAuthority(const TestAuthority&) = delete;
    ~TestAuthority() { std::filesystem::remove_all(dir_); }

    const std::string& dir() const { return dir_; }
    std::string path(const std::string& name) const { return dir_ + "/" + name; }

    Files gateway(const std::string& agent, int age_days = 0) const {
        return issue({"east", agent, "default", true}, age_days);
    }
    Files client(const std::string& agent, int age_days = 0) const {
        return issue({"east", agent, "acme", false}, age_days);
    }

private:
    Files issue(const Identity& identity, int age_days) const {
        const auto issued_at = std::chrono::system_clock::now() - std::chrono::days(age_days);
        return issue_certificate(dir_, {.identity = identity, .days = 30, .issued_at = issued_at});
    }

    std::string dir_;
};

struct SessionPair {
    SessionPair(const Files& dialling, const Files& accepting, std::size_t capacity = 40 * kib)
        : wire(capacity), dialler(Context(dialling), Role::dialler, wire.dialler_end),
          acceptor(Context(accepting), Role::acceptor, wire.acceptor_end) {}

    /// Afterwards each side has also heard the other's verdict.
    bool shake_hands() {
        for (int round = 0; round < 1000; ++round) {
            dialler.handshake();
            acceptor.handshake();
        }
        std::byte unused{};
        dialler.read({&unused, 1});
        return dialler.handshake() && acceptor.handshake();
    }

    Wire wire;
    Session dialler;
    Session acceptor;
};

} // namespace trunkline::tls
