#pragma once

#include "base/memory/mapping.hh"
#include "nic/stream.hh"
#include "nic/uring/flight_cap.hh"
#include "nic/uring/io_uring.hh"

#include <array>
#include <bitset>

struct tcp_info;

namespace trunkline::nic::uring {

/// A connected socket on a worker's io_uring.
///
/// It receives by multishot into provided buffers of its own. When they are all full the kernel
/// ends the request and TCP pushes back, so a stream that is not being read starves no other. It
/// sends from two buffers, one filling while the kernel has the other, one request at a time.
class Stream final : public nic::Stream, public BufferedStream {
public:
    struct Sizes {
        std::size_t receive_bytes; // In all.
        std::size_t send_bytes;    // For each of the two buffers.
    };

    Stream(IoUring& io, Descriptor socket, Sizes sizes);

    std::size_t read(MutableBytes into) override;
    std::size_t writable() const override {
        return std::max(is_wide_ ? send_limit_ : narrow_send_bytes, filled_) - filled_;
    }
    std::byte* claim() override { return filling_ + filled_; }
    void commit(std::size_t size) override { filled_ += send_failed_ || closed_ ? 0 : size; }
    Bytes peek() const override;
    void skip(std::size_t size) override;
    void flush() override;
    std::string_view end_reason() const override { return end_reason_; }

    void start(Waker& waker) override;
    Packets packets() const override;
    double follow_rate() override;
    void close() override;
    bool is_released() const override { return is_released_; }

    std::size_t narrow_bytes() const override { return buffer_list_bytes + 2 * narrow_send_bytes; }
    std::size_t wide_bytes() const override { return sizes_.receive_bytes + 2 * sizes_.send_bytes; }
    void widen() override { is_wide_ = has_wide_pages_ = true; }
    bool narrow() override;

    /// Keeps the socket open until the stream is destroyed, so that another thread can shut it
    /// down.
    int share_socket() {
        is_shared_ = true;
        return socket_.get();
    }
    /// What the kernel holds that the peer has yet to take. It costs a system call.
    std::size_t kernel_backlog() const;

    /// How much read() has at once.
    std::size_t readable() const { return unread_bytes_; }

    /// True when the kernel has taken all that was flushed.
    bool is_drained() const { return sending_.empty(); }

    /// True when a close, or the reset that may answer it, can take nothing that was flushed from
    /// the peer. It costs a system call, and no wake-up announces it.
    bool is_received() const;

    /// Once it is drained: the peer reads the end, and can still send.
    void end_sending() const;

    /// How often the kernel found no free buffer.
    std::uint64_t buffer_shortages() const { return buffer_shortages_; }

private:
    static constexpr unsigned receive_buffers = 8;
    static constexpr std::size_t narrow_send_bytes = 4 * kib;

    template <void (Stream::*handler)(int, std::uint32_t)>
    struct Completion final : Operation {
        explicit Completion(Stream& owner) : stream(owner) {}
        void complete(int result, std::uint32_t flags) override {
            (stream.*handler)(result, flags);
        }
        Stream& stream;
    };
    struct Received {
        std::uint16_t buffer_id;
        Bytes unread;
    };

    MutableBytes receive_buffer(std::uint16_t id) const;
    void take_back_wide_buffers();
    void provide(std::uint16_t id);
    void resume_receiving();
    void on_received(int result, std::uint32_t flags);
    void cap_flight(const tcp_info& info);
    void send();
    void on_sent(int result, std::uint32_t flags);
    void release_if_quiet();

    IoUring& io_;
    Descriptor socket_;
    Sizes sizes_;
    Mapping memory_; // The buffer list's page, the receive buffers, the send buffers.
    Waker* waker_ = nullptr;
    std::string_view end_reason_;
    bool closed_ = false;
    bool is_released_ = false;
    bool is_shared_ = false;
    bool is_wide_ = true;
    bool has_wide_pages_ = true;

    Completion<&Stream::on_received> receive_{*this};
    std::optional<std::uint16_t> group_;
    std::array<Received, receive_buffers> received_{};
    unsigned first_received_ = 0;
    unsigned received_count_ = 0;
    std::size_t unread_bytes_ = 0;
    std::bitset<receive_buffers> wide_buffers_; // As each was last provided.
    bool receiving_ = false;
    std::uint64_t buffer_shortages_ = 0;

    Completion<&Stream::on_sent> send_{*this};
    std::byte* filling_;
    std::byte* spare_;
    std::size_t filled_ = 0;
    FlightCap flight_cap_;
    std::size_t send_limit_ = sizes_.send_bytes;
    Bytes sending_;
    bool flush_wanted_ = false;
    bool send_failed_ = false;
};

} // namespace trunkline::nic::uring
