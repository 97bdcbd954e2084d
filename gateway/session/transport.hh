#pragma once

#include "nic/uring/stream.hh"
#include "tls/session.hh"

namespace trunkline::gateway {

/// A client's socket on a worker's io_uring, with its TLS session if it has one.
class Transport final : public ByteStream {
public:
    Transport(nic::uring::IoUring& uring, tls::Handover handover);

    std::size_t read(MutableBytes into) override;
    std::size_t writable() const override { return top_.writable(); }
    void write(Bytes bytes) override { top_.write(bytes); }
    void flush() override { top_.flush(); }
    std::string_view end_reason() const override { return top_.end_reason(); }

    /// How much read() has for certain.
    std::size_t readable() const { return session_ ? 0 : socket_.readable(); }

    nic::uring::Stream& socket() { return socket_; }
    const nic::uring::Stream& socket() const { return socket_; }

private:
    nic::uring::Stream socket_;
    std::unique_ptr<tls::Session> session_;
    ByteStream& top_;
    std::string early_;
    Bytes early_unread_ = bytes_of(early_);
};

} // namespace trunkline::gateway
