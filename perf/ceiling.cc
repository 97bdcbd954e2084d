#include "perf/bridge.hh"

#include "ctrl/io/sockets.hh"
#include "nic/dpdk/raw_port.hh"
#include "tls/session.hh"
#include "wire/thread.hh"

#include <netinet/in.h>
#include <netinet/tcp.h>

namespace trunkline::perf {
namespace {

constexpr std::size_t block_bytes = 256 * kib;

/// A transport for a loop that has nothing else to do: a write waits until all is taken.
class PlainStream : public wire::ByteStream {
public:
    std::size_t writable() const final { return 2 * block_bytes; }
    std::string_view end_reason() const final { return {}; }
};

/// Records go straight into packets and come straight out of them. No checksum, no recovery.
class MemifStream final : public PlainStream {
public:
    explicit MemifStream(const std::string& device)
        : port_({.device = device}, [](nic::dpdk::LogLevel, std::string_view) {}) {}

    std::size_t read(MutableBytes into) override { return port_.receive(into); }
    void write(Bytes bytes) override {
        while (!bytes.empty()) {
            bytes = bytes.subspan(port_.send(bytes));
        }
    }
    void flush() override {
        while (!port_.flush()) {
        }
    }

private:
    nic::dpdk::RawPort port_;
};

/// Buffered both ways, which is faster than a system call for each record.
class TcpStream final : public PlainStream {
public:
    explicit TcpStream(wire::Descriptor socket) : socket_(std::move(socket)), in_(block_bytes) {
        const int on = 1;
        ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }

    std::size_t read(MutableBytes into) override {
        if (unread_.empty()) {
            const ssize_t received = ::recv(socket_.get(), in_.data(), in_.size(), MSG_DONTWAIT);
            unread_ = Bytes(in_).first(std::max<ssize_t>(received, 0));
        }
        const std::size_t count = std::min(into.size(), unread_.size());
        store(into.data(), unread_.first(count));
        unread_ = unread_.subspan(count);
        return count;
    }
    void write(Bytes bytes) override { out_.insert(out_.end(), bytes.begin(), bytes.end()); }
    void flush() override {
        if (::send(socket_.get(), out_.data(), out_.size(), 0) != std::ssize(out_)) {
            throw std::system_error(errno, std::generic_category(), "cannot send");
        }
        out_.clear();
    }

private:
    wire::Descriptor socket_;
    std::vector<std::byte> in_;
    Bytes unread_;
    std::vector<std::byte> out_;
};

std::array<wire::Descriptor, 2> loopback_pair(std::uint16_t port) {
    const wire::Descriptor listener =
        ctrl::listen_tcp({"127.0.0.1", port}, "the loopback interface");
    wire::Descriptor source(::socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    if (::connect(source.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot connect over loopback");
    }
    return {std::move(source), wire::Descriptor(::accept(listener.get(), nullptr, nullptr))};
}

void run_end(const Rig& rig, End end, wire::ByteStream& stream) {
    const unsigned core = Rig::core(end);
    wire::pin_this_thread({&core, 1});
    tls::Session session(tls::Context(rig.certificate(end)),
                         end == End::source ? tls::Role::dialler : tls::Role::acceptor, stream);
    while (!session.handshake() && session.end_reason().empty()) {
    }
    std::vector<std::byte> block(block_bytes);
    while (session.end_reason().empty()) {
        if (end == End::source) {
            session.write(block);
            session.flush();
        } else {
            rig.board().bytes.add(session.read(block));
        }
    }
    throw std::runtime_error(std::string(session.end_reason()));
}

} // namespace

Rate run_ceiling(const std::string& transport, Duration duration) {
    Rig rig;
    std::array<wire::Descriptor, 2> sockets = loopback_pair(rig.port());
    for (const End end : {End::sink, End::source}) {
        rig.spawn([&] {
            if (transport == "dpdk") {
                MemifStream stream(rig.memif(end));
                run_end(rig, end, stream);
            } else {
                TcpStream stream(std::move(sockets[static_cast<int>(end)]));
                run_end(rig, end, stream);
            }
        });
    }
    return rig.measure(duration, {});
}

} // namespace trunkline::perf
