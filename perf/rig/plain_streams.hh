#pragma once

// The bare transports that the gateway is compared with.

#include "base/byte_stream.hh"
#include "base/event/sockets.hh"
#include "nic/dpdk/raw_port.hh"
#include "perf/rig/rig.hh"
#include "tls/session.hh"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

namespace trunkline::perf {

inline constexpr std::size_t block_bytes = 256 * kib;

/// A transport for a loop that has nothing else to do: a write waits until all is taken.
class PlainStream : public ByteStream {
public:
    std::size_t writable() const final { return 2 * block_bytes; }
    std::string_view end_reason() const final { return {}; }

    /// Gives the core away until there may be something to read.
    virtual void wait_for_input() { ::sched_yield(); }
};

/// Records go straight into packets and come straight out of them. No checksum, no recovery.
class MemifStream final : public PlainStream {
public:
    MemifStream(const std::string& device, std::function<void()> when_full)
        : port_({.device = device}, [](nic::dpdk::LogLevel, std::string_view) {}),
          when_full_(std::move(when_full)) {}

    std::size_t read(MutableBytes into) override { return port_.receive(into); }
    void write(Bytes bytes) override {
        while (!bytes.empty()) {
            const std::size_t taken = port_.send(bytes);
            if (taken == 0) {
                when_full_();
            }
            bytes = bytes.subspan(taken);
        }
    }
    void flush() override {
        while (!port_.flush()) {
            when_full_();
        }
    }

private:
    nic::dpdk::RawPort port_;
    std::function<void()> when_full_;
};

/// Buffered both ways, which is faster than a system call for each record.
class TcpStream final : public PlainStream {
public:
    explicit TcpStream(Descriptor socket) : socket_(std::move(socket)), in_(block_bytes) {
        set_option(socket_.get(), IPPROTO_TCP, TCP_NODELAY, 1);
    }

    std::size_t read(MutableBytes into) override {
        if (unread_.empty()) {
            const ssize_t received = ::recv(socket_.get(), in_.data(), in_.size(), MSG_DONTWAIT);
            unread_ = Bytes(in_).first(std::max<ssize_t>(received, 0));
        }
        return move_bytes(unread_, into);
    }
    void write(Bytes bytes) override { out_.insert(out_.end(), bytes.begin(), bytes.end()); }
    void flush() override {
        require_success(::send(socket_.get(), out_.data(), out_.size(), 0) == std::ssize(out_),
                        "cannot send");
        out_.clear();
    }
    void wait_for_input() override {
        pollfd input{.fd = socket_.get(), .events = POLLIN};
        ::poll(&input, 1, -1);
    }

private:
    Descriptor socket_;
    std::vector<std::byte> in_;
    Bytes unread_;
    std::vector<std::byte> out_;
};

/// The rig's memif for "dpdk", and otherwise `socket`.
inline std::unique_ptr<PlainStream> open_plain_stream(const Rig& rig, End end,
                                                      const std::string& transport,
                                                      Descriptor socket,
                                                      std::function<void()> when_full) {
    if (transport == "dpdk") {
        return std::make_unique<MemifStream>(rig.memif(end), std::move(when_full));
    }
    return std::make_unique<TcpStream>(std::move(socket));
}

inline tls::Session session_over(PlainStream& stream, const Rig& rig, End end) {
    return {tls::Context(rig.certificate(end)),
            end == End::source ? tls::Role::dialler : tls::Role::acceptor, stream};
}

inline std::array<Descriptor, 2> loopback_pair(std::uint16_t port) {
    const Descriptor listener = listen_tcp({"127.0.0.1", port}, "the loopback interface");
    Descriptor source(::socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    require_success(
        ::connect(source.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
        "cannot connect over loopback");
    return {std::move(source), Descriptor(::accept(listener.get(), nullptr, nullptr))};
}

} // namespace trunkline::perf
