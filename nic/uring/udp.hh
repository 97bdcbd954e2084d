#pragma once

#include "base/memory/mapping.hh"
#include "nic/uring/io_uring.hh"
#include "nic/uring/udp_socket.hh"

namespace trunkline::nic::uring {

/// Receives by multishot into provided buffers, each of which is given back at once. Their number
/// bounds what one poll takes.
class UdpReceiver final : public DatagramReceiver, private Operation {
public:
    UdpReceiver(IoUring& io, Descriptor socket);

    std::string_view start(DatagramSink& sink) override;
    std::uint64_t take_overflows() override;

private:
    std::byte* buffer(std::uint16_t id) const;
    void provide(std::uint16_t id);
    void receive();
    void complete(int result, std::uint32_t flags) override;

    IoUring& io_;
    Descriptor socket_;
    Mapping memory_; // The buffer list's page, and the buffers.
    msghdr layout_{.msg_namelen = sizeof(SocketAddress)};
    DatagramSink* sink_ = nullptr;
    std::uint16_t group_ = 0;
    std::uint32_t kernel_drops_ = 0;
};

/// Sends one chain of linked requests at a time. The links keep the order when the socket's buffer
/// is full and a request has to wait.
class UdpSender final : public DatagramSender, private Operation {
public:
    UdpSender(IoUring& io, SendingSocket socket);

    void start(Waker& waker) override { waker_ = &waker; }
    bool send(Bytes payload) override;
    void flush() override;
    Endpoint source() const override { return socket_.source; }

private:
    struct Message {
        iovec payload;
        msghdr header;
    };

    void complete(int result, std::uint32_t flags) override;

    IoUring& io_;
    SendingSocket socket_;
    Mapping payloads_;
    std::array<Message, 64> messages_{};
    std::size_t gathered_ = 0;
    std::size_t gathered_bytes_ = 0;
    std::size_t in_kernel_ = 0;
    Waker* waker_ = nullptr;
};

} // namespace trunkline::nic::uring
