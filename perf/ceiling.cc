#include "perf/bridge.hh"

#include "ctrl/io/sockets.hh"
#include "nic/dpdk/raw_port.hh"
#include "tls/session.hh"
#include "wire/thread.hh"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

namespace trunkline::perf {
namespace {

constexpr std::size_t block_bytes = 256 * kib;

/// A transport for a loop that has nothing else to do: a write waits until all is taken.
class PlainStream : public wire::ByteStream {
public:
    std::size_t writable() const final { return 2 * block_bytes; }
    std::string_view end_reason() const final { return {}; }

    /// Gives the core away until there may be something to read.
    virtual void wait_for_input() { ::sched_yield(); }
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
    void wait_for_input() override {
        pollfd input{.fd = socket_.get(), .events = POLLIN};
        ::poll(&input, 1, -1);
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

/// The client's end, and the bridge's.
std::array<wire::Descriptor, 2> local_pair() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot make a local socket");
    }
    for (const int socket : ends) {
        const int bytes = 4 * block_bytes;
        ::setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
    }
    return {wire::Descriptor(ends[0]), wire::Descriptor(ends[1])};
}

std::size_t transferred(ssize_t result) {
    if (result <= 0) {
        throw std::runtime_error("a client's socket failed");
    }
    return result;
}

void run_client(const Rig& rig, End end, const wire::Descriptor& socket) {
    const unsigned core = Rig::core(end);
    wire::pin_this_thread({&core, 1});
    for (std::vector<std::byte> block(block_bytes);;) {
        if (end == End::source) {
            transferred(::send(socket.get(), block.data(), block.size(), 0));
        } else {
            rig.board().bytes.add(transferred(::recv(socket.get(), block.data(), block.size(), 0)));
        }
    }
}

/// Without a client, the bytes start or end here.
void run_end(const Rig& rig, End end, PlainStream& stream, const wire::Descriptor& client) {
    const unsigned core = Rig::core(end);
    wire::pin_this_thread({&core, 1});
    tls::Session session(tls::Context(rig.certificate(end)),
                         end == End::source ? tls::Role::dialler : tls::Role::acceptor, stream);
    while (!session.handshake() && session.end_reason().empty()) {
    }
    std::vector<std::byte> block(block_bytes);
    while (session.end_reason().empty()) {
        if (end == End::source) {
            const std::size_t count =
                client ? transferred(::recv(client.get(), block.data(), block.size(), 0))
                       : block.size();
            session.write(Bytes(block).first(count));
            session.flush();
        } else if (const std::size_t count = session.read(block); !client) {
            rig.board().bytes.add(count);
        } else if (count > 0) {
            transferred(::send(client.get(), block.data(), count, 0));
        } else {
            stream.wait_for_input();
        }
    }
    throw std::runtime_error(std::string(session.end_reason()));
}

} // namespace

Rate run_ceiling(const std::string& transport, Duration duration, bool has_socket_clients) {
    Rig rig;
    std::array<wire::Descriptor, 2> sockets = loopback_pair(rig.port());
    for (const End end : {End::sink, End::source}) {
        std::array<wire::Descriptor, 2> local;
        if (has_socket_clients) {
            local = local_pair();
            rig.spawn([&] { run_client(rig, end, local[0]); });
        }
        rig.spawn([&] {
            if (transport == "dpdk") {
                MemifStream stream(rig.memif(end));
                run_end(rig, end, stream, local[1]);
            } else {
                TcpStream stream(std::move(sockets[static_cast<int>(end)]));
                run_end(rig, end, stream, local[1]);
            }
        });
    }
    return rig.measure(duration, {});
}

} // namespace trunkline::perf
