#pragma once

#include "tls/authority.hh"
#include "tls/session.hh"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <limits>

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

/// One direction of a connection. Bytes show at the far end only once they are flushed.
struct Pipe {
    explicit Pipe(std::size_t limit) : capacity(limit) { bytes.reserve(limit); }

    std::size_t capacity;
    std::vector<std::byte> bytes;
    std::size_t flushed = 0;
    std::size_t read_bytes_max = std::numeric_limits<std::size_t>::max();
    std::size_t written = 0;
    std::string_view end_reason;
};

class MemoryStream final : public ByteStream {
public:
    MemoryStream(Pipe& in, Pipe& out) : in_(in), out_(out) {}

    std::size_t read(MutableBytes into) override {
        const std::size_t count = std::min({into.size(), in_.flushed, in_.read_bytes_max});
        store(into.data(), Bytes(in_.bytes).first(count));
        in_.bytes.erase(in_.bytes.begin(), in_.bytes.begin() + static_cast<long>(count));
        in_.flushed -= count;
        return count;
    }
    std::size_t writable() const override { return out_.capacity - out_.bytes.size(); }
    void write(Bytes bytes) override {
        if (bytes.size() > writable()) {
            std::abort();
        }
        out_.bytes.insert(out_.bytes.end(), bytes.begin(), bytes.end());
        out_.written += bytes.size();
    }
    void flush() override { out_.flushed = out_.bytes.size(); }
    std::string_view end_reason() const override { return in_.end_reason; }

private:
    Pipe& in_;
    Pipe& out_;
};

struct Wire {
    explicit Wire(std::size_t capacity = 40 * kib) : up(capacity), down(capacity) {}

    Pipe up;
    Pipe down;
    MemoryStream dialler_end{down, up};
    MemoryStream acceptor_end{up, down};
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
