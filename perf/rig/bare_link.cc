#include "perf/rig/bare_link.hh"

#include "base/event/sockets.hh"
#include "nic/dpdk/raw_port.hh"
#include "nic/reliable/sealing.hh"
#include "tls/session.hh"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

namespace trunkline::perf {
namespace {

class SealedMemif final : public BareLink {
public:
    SealedMemif(const std::string& device, std::uint16_t mtu, std::function<void()> when_full)
        : port_({.device = device, .mtu = mtu}, [](nic::dpdk::LogLevel, std::string_view) {}),
          body_bytes_(mtu - cipher::tag_bytes), when_full_(std::move(when_full)) {}

    void write(Bytes bytes) override {
        const std::function seal = [&](MutableBytes packet) {
            const cipher::Piece piece{bytes.first(std::min(bytes.size(), body_bytes_)),
                                      packet.data()};
            key_.seal(number_++, {}, {&piece, 1}, packet.data() + piece.from.size());
            bytes = bytes.subspan(piece.from.size());
            return piece.from.size() + cipher::tag_bytes;
        };
        while (!bytes.empty()) {
            port_.send((bytes.size() + body_bytes_ - 1) / body_bytes_, seal);
            while (!port_.flush()) {
                when_full_();
            }
        }
    }

    std::size_t read(MutableBytes into) override {
        std::byte* end = into.data();
        port_.receive(into.size() / body_bytes_, [this, &end](Bytes packet) {
            const cipher::Piece piece{packet.first(packet.size() - cipher::tag_bytes), end};
            if (!key_.open(number_++, {}, {&piece, 1}, packet.data() + piece.from.size())) {
                throw std::runtime_error("a packet was lost or damaged");
            }
            end += piece.from.size();
        });
        return end - into.data();
    }

    void wait_for_input() override { ::sched_yield(); }

private:
    nic::dpdk::RawPort port_;
    std::size_t body_bytes_;
    std::function<void()> when_full_;
    // An end only writes or only reads, and what it carries is no secret.
    cipher::TrafficKey key_{nic::reliable::packet_suite,
                            cipher::Secret(std::array<std::byte, 32>{})};
    std::uint64_t number_ = 0;
};

/// Buffered both ways, which is faster than a system call for each record.
class BlockingTcp final : public BufferedStream {
public:
    explicit BlockingTcp(Descriptor socket) : socket_(std::move(socket)) {
        set_option(socket_.get(), IPPROTO_TCP, TCP_NODELAY, 1);
    }

    std::size_t read(MutableBytes into) override {
        if (unread_.empty()) {
            const ssize_t received = ::recv(socket_.get(), in_.data(), in_.size(), MSG_DONTWAIT);
            unread_ = Bytes(in_).first(std::max<ssize_t>(received, 0));
        }
        return move_bytes(unread_, into);
    }
    Bytes peek() const override { return unread_; }
    void skip(std::size_t size) override { unread_ = unread_.subspan(size); }

    std::size_t writable() const override { return out_.size() - filled_; }
    std::byte* claim() override { return out_.data() + filled_; }
    void commit(std::size_t size) override { filled_ += size; }
    void flush() override {
        const auto size = static_cast<ssize_t>(std::exchange(filled_, 0));
        require_success(::send(socket_.get(), out_.data(), size, 0) == size, "cannot send");
    }
    std::string_view end_reason() const override { return {}; }

    void wait_for_input() {
        pollfd input{.fd = socket_.get(), .events = POLLIN};
        ::poll(&input, 1, -1);
    }

private:
    Descriptor socket_;
    std::vector<std::byte> in_ = std::vector<std::byte>(block_bytes);
    Bytes unread_;
    std::vector<std::byte> out_ = std::vector<std::byte>(2 * block_bytes);
    std::size_t filled_ = 0;
};

class TlsOnTcp final : public BareLink {
public:
    TlsOnTcp(const Rig& rig, End end, Descriptor socket)
        : stream_(std::move(socket)),
          session_(tls::Context(rig.certificate(end)),
                   end == End::source ? tls::Role::dialler : tls::Role::acceptor, stream_) {
        while (!session_.handshake()) {
            require_open();
            stream_.wait_for_input();
        }
    }

    void write(Bytes bytes) override {
        session_.write(bytes);
        session_.flush();
        require_open();
    }
    std::size_t read(MutableBytes into) override {
        require_open();
        return session_.read(into);
    }
    void wait_for_input() override { stream_.wait_for_input(); }

private:
    void require_open() const {
        if (!session_.end_reason().empty()) {
            throw std::runtime_error(std::string(session_.end_reason()));
        }
    }

    BlockingTcp stream_;
    tls::Session session_;
};

} // namespace

std::unique_ptr<BareLink> open_bare_link(const Rig& rig, End end, const std::string& transport,
                                         Descriptor socket, std::uint16_t mtu,
                                         std::function<void()> when_full) {
    if (transport == "dpdk") {
        return std::make_unique<SealedMemif>(rig.memif(end), mtu, std::move(when_full));
    }
    return std::make_unique<TlsOnTcp>(rig, end, std::move(socket));
}

std::array<Descriptor, 2> loopback_pair(std::uint16_t port) {
    const Descriptor listener = listen_tcp({"127.0.0.1", port}, "the loopback interface");
    Descriptor source(::socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    require_success(
        ::connect(source.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
        "cannot connect over loopback");
    return {std::move(source), Descriptor(::accept(listener.get(), nullptr, nullptr))};
}

} // namespace trunkline::perf
