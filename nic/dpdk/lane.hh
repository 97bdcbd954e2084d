#pragma once

#include "nic/dpdk/queue.hh"
#include "nic/dpdk/schedule.hh"
#include "nic/reliable/connection.hh"

namespace trunkline::nic::dpdk {

class WorkerQueue;

/// Joins a reliable connection to a worker's queue: whatever its user does that may give it
/// something to send puts it in line.
class Lane final : public LaneStream, public Scheduled {
public:
    Lane(WorkerQueue& queue, const reliable::Settings& settings, std::uint16_t local_port,
         reliable::Counters& counters);

    void start(Waker& waker) override;
    void deliver_to(StreamSink& sink) override { connection_.deliver_to(sink); }
    Packets packets() const override {
        return {connection_.data_packets_settled(), connection_.data_packets_lost()};
    }
    double follow_rate() override { return connection_.bytes_per_s(); }
    void close() override;
    bool is_released() const override { return state_ == State::closed; }

    std::size_t read(MutableBytes into) override;
    std::size_t writable() const override { return connection_.writable(); }
    void write(Bytes bytes) override;
    void lend(Bytes bytes, const BufferRef& owner) override;
    void flush() override;
    std::string_view end_reason() const override { return connection_.end_reason(); }

    const Counter& key_updates() const override { return connection_.key_updates(); }
    bool is_established() const override { return connection_.is_established(); }
    std::size_t datagram_bytes() const override { return connection_.datagram_bytes(); }
    Duration min_rtt() const override { return connection_.min_rtt(); }

    // For the queue.
    reliable::Connection& connection() { return connection_; }
    std::uint16_t local_port() const { return local_port_; }
    /// `reason` is a literal.
    void abort(std::string_view reason);
    void wake() { waker_->wake(); }

private:
    enum class State : std::uint8_t { reserved, open, closed };

    void line_up();

    WorkerQueue& queue_;
    Waker* waker_ = nullptr;
    const std::uint16_t local_port_;
    State state_ = State::reserved;
    reliable::Connection connection_;
};

} // namespace trunkline::nic::dpdk
