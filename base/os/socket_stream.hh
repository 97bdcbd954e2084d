#pragma once

#include "base/byte_stream.hh"
#include "base/os/descriptor.hh"

#include <memory>

namespace trunkline {

/// A byte stream on a connected socket, with one plain system call for each read or flush. It is
/// for threads that wait on the descriptor themselves: clients, handshakes, the control core.
class SocketStream final : public BufferedStream {
public:
    SocketStream(Descriptor socket, std::size_t send_buffer_bytes);

    std::size_t read(MutableBytes into) override;
    std::size_t writable() const override { return capacity_ - end_; }
    std::byte* claim() override { return buffer_.get() + end_; }
    void commit(std::size_t size) override { end_ += size; }
    void flush() override;
    std::string_view end_reason() const override { return end_reason_; }

    /// Writes and flushes until the socket is full, and returns how many of the bytes it has taken.
    std::size_t send(Bytes bytes);

    /// True if the socket did not take everything: flush again once it is writable.
    bool has_unsent() const { return begin_ < end_; }

    /// Marks its packets, and puts them first in this host's own queues. Only TCP is affected.
    void set_dscp(unsigned dscp) const;

    int fd() const { return socket_.get(); }
    Descriptor release() { return std::move(socket_); }

private:
    Descriptor socket_;
    std::unique_ptr<std::byte[]> buffer_;
    std::size_t capacity_;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
    std::string_view end_reason_;
};

} // namespace trunkline
