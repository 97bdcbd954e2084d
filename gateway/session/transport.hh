#pragma once

#include "nic/uring/stream.hh"
#include "tls/session.hh"

namespace trunkline::gateway {

/// A client's socket on a worker's io_uring, with its TLS session if it has one.
class Transport final : public ByteStream {
public:
    Transport(nic::uring::IoUring& uring, tls::Handover handover)
        : socket_(uring, std::move(handover.socket), stream_sizes),
          session_(std::move(handover.session)),
          top_(session_ ? static_cast<ByteStream&>(*session_) : socket_),
          early_(std::move(handover.early)) {
        if (session_) {
            session_->move_to(socket_);
        }
        socket_.narrow();
    }

    std::size_t read(MutableBytes into) override {
        return early_unread_.empty() ? top_.read(into) : move_bytes(early_unread_, into);
    }
    std::size_t writable() const override { return top_.writable(); }
    void write(Bytes bytes) override { top_.write(bytes); }
    void flush() override { top_.flush(); }
    std::string_view end_reason() const override { return top_.end_reason(); }

    std::size_t narrow_bytes() const {
        return socket_.narrow_bytes() + (session_ ? tls::Session::memory_bytes : 0);
    }
    /// How much read() has for certain.
    std::size_t readable() const { return session_ ? 0 : socket_.readable(); }

    nic::uring::Stream& socket() { return socket_; }
    const nic::uring::Stream& socket() const { return socket_; }

private:
    /// Half of these cost 9% of the rate of 1 KiB STOMP frames. Only a busy client fills them.
    static constexpr nic::uring::Stream::Sizes stream_sizes{.receive_bytes = 512 * kib,
                                                            .send_bytes = 272 * kib};

    nic::uring::Stream socket_;
    std::unique_ptr<tls::Session> session_;
    ByteStream& top_;
    std::string early_;
    Bytes early_unread_ = bytes_of(early_);
};

} // namespace trunkline::gateway
