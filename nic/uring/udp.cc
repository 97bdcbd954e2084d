#include "nic/uring/udp.hh"

#include <liburing.h>
#include <linux/sock_diag.h>

namespace trunkline::nic::uring {
namespace {

constexpr unsigned datagram_buffers = 64;

/// The kernel's header, the sender's address, and the largest payload. The odd cache line keeps the
/// buffers' starts out of each other's cache sets.
constexpr std::size_t payload_offset = sizeof(io_uring_recvmsg_out) + sizeof(SocketAddress);
constexpr std::size_t datagram_buffer_bytes = 64 * kib + cache_line_bytes;
static_assert(payload_offset + udp_payload_bytes_max <= datagram_buffer_bytes);

constexpr std::size_t chain_bytes_max = 256 * kib;

SendDrop drop_for(int error) {
    switch (error) {
    case EMSGSIZE:
        return SendDrop::too_large;
    case ENETUNREACH:
    case EHOSTUNREACH:
        return SendDrop::no_route;
    case ENETDOWN:
        return SendDrop::link_down;
    default:
        return SendDrop::send_failed;
    }
}

} // namespace

UdpReceiver::UdpReceiver(IoUring& io, Descriptor socket)
    : io_(io), socket_(std::move(socket)),
      memory_(buffer_list_bytes + datagram_buffers * datagram_buffer_bytes) {}

std::string_view UdpReceiver::start(DatagramSink& sink) {
    sink_ = &sink;
    for (std::uint16_t id = 0; id < datagram_buffers; ++id) {
        provide(id);
    }
    const auto group = io_.add_buffer_group(memory_.data(), datagram_buffers);
    if (!group) {
        return IoUring::why_no_buffer_group(errno);
    }
    group_ = *group;
    receive();
    return {};
}

// SO_RXQ_OVFL would tell of a drop only with the next datagram, and so never of the last ones.
std::uint64_t UdpReceiver::take_overflows() {
    std::array<std::uint32_t, SK_MEMINFO_VARS> figures{};
    socklen_t size = sizeof figures;
    if (::getsockopt(socket_.get(), SOL_SOCKET, SO_MEMINFO, figures.data(), &size) != 0) {
        return 0;
    }
    const std::uint32_t drops = figures[SK_MEMINFO_DROPS];
    return drops - std::exchange(kernel_drops_, drops); // Right across a wrap too.
}

std::byte* UdpReceiver::buffer(std::uint16_t id) const {
    return memory_.data() + buffer_list_bytes + id * datagram_buffer_bytes;
}

void UdpReceiver::provide(std::uint16_t id) {
    IoUring::provide(memory_.data(), datagram_buffers, {buffer(id), datagram_buffer_bytes}, id);
}

void UdpReceiver::receive() {
    io_uring_sqe& request = io_.request(this);
    io_uring_prep_recvmsg_multishot(&request, socket_.get(), &layout_, 0);
    request.flags |= IOSQE_BUFFER_SELECT;
    request.buf_group = group_;
}

void UdpReceiver::complete(int result, std::uint32_t flags) {
    if (result > 0) {
        const auto id = static_cast<std::uint16_t>(flags >> IORING_CQE_BUFFER_SHIFT);
        SocketAddress from{};
        std::memcpy(&from, buffer(id) + sizeof(io_uring_recvmsg_out), sizeof from);
        sink_->on_datagram(from.endpoint(), Bytes(buffer(id), result).subspan(payload_offset));
        provide(id);
    }
    // The kernel ends the request when it runs out of buffers, and after an empty datagram.
    if ((flags & IORING_CQE_F_MORE) == 0) {
        receive();
    }
}

UdpSender::UdpSender(IoUring& io, SendingSocket socket)
    : io_(io), socket_(std::move(socket)), payloads_(chain_bytes_max) {
    for (Message& message : messages_) {
        message.header = {.msg_name = &socket_.to,
                          .msg_namelen = sizeof socket_.to,
                          .msg_iov = &message.payload,
                          .msg_iovlen = 1};
    }
}

bool UdpSender::send(Bytes payload) {
    if (payload.size() > udp_payload_bytes_max) {
        counters.drops[SendDrop::too_large].add();
        return true;
    }
    if (in_kernel_ > 0 || gathered_ == messages_.size() ||
        gathered_bytes_ + payload.size() > payloads_.size()) {
        return false;
    }
    std::byte* const copy = payloads_.data() + gathered_bytes_;
    store(copy, payload);
    gathered_bytes_ += payload.size();
    messages_[gathered_++].payload = {copy, payload.size()};
    return true;
}

void UdpSender::flush() {
    io_.reserve(gathered_);
    for (std::size_t i = 0; i < gathered_; ++i) {
        io_uring_sqe& request = io_.request(this);
        io_uring_prep_sendmsg(&request, socket_.descriptor.get(), &messages_[i].header, 0);
        // A hard link, so that one that fails does not cancel the rest.
        request.flags |= i + 1 < gathered_ ? IOSQE_IO_HARDLINK : 0;
    }
    in_kernel_ += std::exchange(gathered_, 0);
    gathered_bytes_ = 0;
}

void UdpSender::complete(int result, std::uint32_t /*flags*/) {
    if (result >= 0) {
        counters.datagrams.add();
        counters.bytes.add(result);
    } else {
        counters.drops[drop_for(-result)].add();
    }
    if (--in_kernel_ == 0) {
        waker_->wake();
    }
}

} // namespace trunkline::nic::uring
