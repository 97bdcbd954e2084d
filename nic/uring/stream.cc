#include "nic/uring/stream.hh"

#include <liburing.h>
#include <linux/tcp.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <cassert>
#include <sys/ioctl.h>

namespace trunkline::nic::uring {

Stream::Stream(IoUring& io, Descriptor socket, Sizes sizes)
    : io_(io), socket_(std::move(socket)), sizes_(sizes),
      memory_(buffer_list_bytes + sizes.receive_bytes + 2 * sizes.send_bytes),
      filling_(memory_.data() + buffer_list_bytes + sizes.receive_bytes),
      spare_(filling_ + sizes.send_bytes) {}

void Stream::start(Waker& waker) {
    waker_ = &waker;
    for (std::uint16_t id = 0; id < receive_buffers; ++id) {
        provide(id);
    }
    group_ = io_.add_buffer_group(memory_.data(), receive_buffers);
    if (!group_) {
        end_reason_ = IoUring::why_no_buffer_group(errno);
        waker.wake();
    }
    resume_receiving();
}

Stream::Packets Stream::packets() const {
    tcp_info info{};
    socklen_t size = sizeof info;
    ::getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
    // A duplicate that the peer reports shows a needless resend.
    return {info.tcpi_data_segs_out,
            info.tcpi_total_retrans - std::min(info.tcpi_dsack_dups, info.tcpi_total_retrans)};
}

void Stream::cap_flight(const tcp_info& info) {
    using std::chrono::microseconds;
    if (!flight_cap_.on_sample({info.tcpi_bytes_acked, microseconds(info.tcpi_busy_time),
                                microseconds(info.tcpi_rtt), microseconds(info.tcpi_min_rtt)})) {
        return;
    }
    if (const std::optional<std::size_t> bytes = flight_cap_.bytes()) {
        set_option(socket_.get(), SOL_SOCKET, SO_SNDBUF,
                   static_cast<int>(*bytes / 2)); // It doubles it.
    } else {
        set_option(socket_.get(), SOL_SOCKET, SO_SNDBUF, static_cast<int>(sizes_.send_bytes));
        set_option(socket_.get(), SOL_SOCKET, SO_BUF_LOCK, 0); // The kernel tunes it again.
    }
}

// The limit holds three times over: for each of our two buffers, and in the kernel.
double Stream::follow_rate() {
    constexpr double unsent_s = 0.01;
    tcp_info info{.tcpi_pacing_rate = UINT64_MAX};
    socklen_t size = sizeof info;
    ::getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
    cap_flight(info);
    const double rate =
        flight_cap_.bytes()
            ? flight_cap_.bytes_per_s()
            : static_cast<double>(std::min<std::uint64_t>(info.tcpi_pacing_rate, 1ULL << 40U));
    const std::size_t limit = std::clamp(std::bit_ceil(static_cast<std::size_t>(rate * unsent_s)),
                                         narrow_send_bytes, sizes_.send_bytes);
    if (std::exchange(send_limit_, limit) != limit) {
        set_option(socket_.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, static_cast<int>(limit));
    }
    return rate;
}

// A local socket has no such figures, and has put the bytes in the peer's queue already.
bool Stream::is_received() const {
    tcp_info info{};
    socklen_t size = sizeof info;
    ::getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
    return is_drained() && info.tcpi_unacked == 0 && info.tcpi_notsent_bytes == 0;
}

// The narrow ones fit in the page of the buffer list, behind its entries.
MutableBytes Stream::receive_buffer(std::uint16_t id) const {
    if (!wide_buffers_[id]) {
        constexpr std::size_t list_bytes = receive_buffers * sizeof(io_uring_buf);
        constexpr std::size_t size = (buffer_list_bytes - list_bytes) / receive_buffers;
        return {memory_.data() + list_bytes + id * size, size};
    }
    const std::size_t size = sizes_.receive_bytes / receive_buffers;
    return {memory_.data() + buffer_list_bytes + id * size, size};
}

std::size_t Stream::kernel_backlog() const {
    int bytes = 0;
    ::ioctl(socket_.get(), TIOCOUTQ, &bytes);
    return bytes;
}

bool Stream::narrow() {
    is_wide_ = false;
    if (wide_buffers_.any() && receiving_ && received_count_ == 0) {
        io_uring_prep_cancel(&io_.request(nullptr), static_cast<Operation*>(&receive_), 0);
    }
    if (has_wide_pages_ && wide_buffers_.none() && sending_.empty() && filled_ == 0) {
        has_wide_pages_ = false;
        if (waker_ != nullptr) {
            memory_.discard(buffer_list_bytes, wide_bytes());
        }
    }
    return !has_wide_pages_;
}

// With no request under way and every buffer in the list, its entries are ours to change.
void Stream::take_back_wide_buffers() {
    wide_buffers_.reset();
    for (io_uring_buf& entry :
         std::span(reinterpret_cast<io_uring_buf*>(memory_.data()), receive_buffers)) {
        const MutableBytes buffer = receive_buffer(entry.bid);
        entry.addr = reinterpret_cast<std::uintptr_t>(buffer.data());
        entry.len = static_cast<std::uint32_t>(buffer.size());
    }
}

void Stream::provide(std::uint16_t id) {
    wide_buffers_[id] = is_wide_;
    IoUring::provide(memory_.data(), receive_buffers, receive_buffer(id), id);
}

void Stream::resume_receiving() {
    if (receiving_ || closed_ || !end_reason_.empty() || received_count_ > receive_buffers / 2) {
        return;
    }
    io_uring_sqe& request = io_.request(&receive_);
    io_uring_prep_recv_multishot(&request, socket_.get(), nullptr, 0, 0);
    request.flags |= IOSQE_BUFFER_SELECT;
    request.buf_group = *group_;
    receiving_ = true;
}

void Stream::on_received(int result, std::uint32_t flags) {
    if (result > 0) {
        const auto id = static_cast<std::uint16_t>(flags >> IORING_CQE_BUFFER_SHIFT);
        received_[(first_received_ + received_count_++) % receive_buffers] = {
            id, receive_buffer(id).first(result)};
        unread_bytes_ += result;
    } else if (result == -ENOBUFS) {
        ++buffer_shortages_;
    } else if (result != -ECANCELED && end_reason_.empty()) {
        end_reason_ = result == 0 ? closed_by_peer : ::strerrordesc_np(-result);
    }
    if ((flags & IORING_CQE_F_MORE) == 0) {
        receiving_ = false;
        if (!is_wide_ && wide_buffers_.any() && received_count_ == 0) {
            take_back_wide_buffers();
        }
        resume_receiving();
        release_if_quiet();
    }
    waker_->wake();
}

// Buffers are used in the order of their addresses, so a full one runs on into the next.
Bytes Stream::peek() const {
    Bytes joined;
    for (unsigned i = 0; i < received_count_; ++i) {
        const Bytes next = received_[(first_received_ + i) % receive_buffers].unread;
        if (i > 0 && next.data() != joined.data() + joined.size()) {
            break;
        }
        joined = {next.data() - joined.size(), joined.size() + next.size()};
    }
    return joined;
}

void Stream::skip(std::size_t size) {
    unread_bytes_ -= size;
    while (size > 0) {
        Received& first = received_[first_received_];
        const std::size_t count = std::min(size, first.unread.size());
        first.unread = first.unread.subspan(count);
        size -= count;
        if (first.unread.empty()) {
            provide(first.buffer_id);
            first_received_ = (first_received_ + 1) % receive_buffers;
            --received_count_;
            resume_receiving();
        }
    }
}

std::size_t Stream::read(MutableBytes into) {
    std::size_t copied = 0;
    while (received_count_ > 0 && copied < into.size()) {
        Bytes unread = received_[first_received_].unread;
        const std::size_t count = move_bytes(unread, into.subspan(copied));
        skip(count);
        copied += count;
    }
    return copied;
}

void Stream::flush() {
    flush_wanted_ = filled_ > 0 && !closed_;
    if (flush_wanted_ && sending_.empty()) {
        sending_ = {filling_, std::exchange(filled_, 0)};
        std::swap(filling_, spare_);
        flush_wanted_ = false;
        send();
    }
}

// Without MSG_EOR the kernel would top up its last segment to 64 KiB, whatever the limit.
void Stream::send() {
    io_uring_prep_send(&io_.request(&send_), socket_.get(), sending_.data(), sending_.size(),
                       MSG_NOSIGNAL | (send_limit_ < 64 * kib ? MSG_EOR : 0));
}

void Stream::on_sent(int result, std::uint32_t /*flags*/) {
    // A failed send does not end the stream: the peer may have written before it closed, and the
    // receive side reports the end after those bytes.
    if (result <= 0 || closed_) {
        send_failed_ = true;
        sending_ = {};
        filled_ = 0;
        release_if_quiet();
    } else if (sending_ = sending_.subspan(result); !sending_.empty()) {
        send();
        return;
    } else if (flush_wanted_) {
        flush();
    } else if (filled_ == 0) {
        std::swap(filling_, spare_); // The buffer just sent is the one in cache.
    }
    waker_->wake();
}

void Stream::end_sending() const {
    ::shutdown(socket_.get(), SHUT_WR);
}

void Stream::close() {
    if (std::exchange(closed_, true)) {
        return;
    }
    if (receiving_) {
        io_uring_prep_cancel(&io_.request(nullptr), static_cast<Operation*>(&receive_), 0);
    }
    if (!sending_.empty()) {
        io_uring_prep_cancel(&io_.request(nullptr), static_cast<Operation*>(&send_), 0);
    }
    release_if_quiet();
}

// Until both requests have completed, the kernel may still use the buffers and the descriptor.
void Stream::release_if_quiet() {
    if (!closed_ || receiving_ || !sending_.empty() || is_released_) {
        return;
    }
    if (group_) {
        io_.remove_buffer_group(*group_);
    }
    is_released_ = true;
    if (!is_shared_) {
        socket_ = {};
    }
    waker_->wake();
}

} // namespace trunkline::nic::uring
