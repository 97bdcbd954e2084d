#pragma once

#include "base/memory/own_lines.hh"
#include "nic/dpdk/lane.hh"
#include "nic/dpdk/udp_sender.hh"

namespace trunkline::nic::dpdk {

/// One worker's loop over the port: packets in to their lanes, and lanes in turn to the device.
class alignas(cache_line_bytes) WorkerQueue final : public Queue {
public:
    /// The most buffers that one worker and its queues hold.
    static constexpr std::size_t buffers_max = HandOff::inbound_packets +
                                               HandOff::outbound_packets + Egress::own_packets_max +
                                               Sender::waiting_packets_max + 4 * burst_packets;

    WorkerQueue(const Settings& settings, const Interface& interface, Device& device,
                const HandOff& hand_off, unsigned worker);

    void enter_thread() override;
    void leave_thread() override;
    std::size_t receive(Time now) override;
    std::size_t transmit(Time now) override;
    Time next_deadline() const override;
    bool needs_polling() const override { return hand_off_.has_queue(worker_) || is_held_back_; }
    std::unique_ptr<LaneStream> make_stream(std::uint64_t local_id, std::uint64_t remote_id,
                                            std::optional<Endpoint> remote,
                                            const reliable::Keying& keying) override;
    std::unique_ptr<DatagramSender> make_sender(const UdpTarget& target) override;
    const Counters& counters() const override { return counters_; }

    /// For the thread that has recalled the buffers.
    bool is_parked_for(const HandOff& hand_off) const {
        return recall_number_.load(std::memory_order_acquire) == hand_off.recall_number();
    }

    // For lanes and senders.

    /// While it is, nothing may take a buffer.
    bool is_parked() const {
        return HandOff::is_recall(recall_number_.load(std::memory_order_relaxed));
    }

    /// False if another lane has its id.
    bool join(Lane& lane);
    void line_up(Lane& lane) { schedule_.line_up(lane); }
    /// Sends what needs no waiting, closes the connection and forgets the lane.
    void leave(Lane& lane);

    // For plain datagrams.

    /// Before the workers start, on every queue.
    void steer(std::uint16_t udp_port, unsigned worker) {
        listeners_.push_back({udp_port, worker});
    }
    void deliver(std::uint16_t udp_port, DatagramSink& sink) {
        listener_on(udp_port)->sink = &sink;
    }
    void join(UdpSender& sender) { udp_senders_.push_back(&sender); }

private:
    enum class Source : std::uint8_t { device, worker };

    /// Packets of the current burst that belong to one other worker.
    struct Outbox {
        Burst packets;
        std::size_t count = 0;
    };

    struct Listener {
        std::uint16_t udp_port;
        unsigned worker;
        DatagramSink* sink = nullptr; // On that worker's queue.
    };

    void follow_link();
    void follow_recall();
    void end_lanes(std::string_view reason);
    void drop_packets();
    Listener* listener_on(std::uint16_t udp_port);
    unsigned owner_of(const Datagram& datagram);
    std::size_t receive_from_device();
    std::size_t receive_from_workers();
    std::size_t receive_from_kernel();
    void handle_burst(Packets packets, Source source);
    bool handle_packet(rte_mbuf* packet, Source source);
    void handle_datagram(const Datagram& datagram, bool is_verified);
    Lane* lane_of(const Datagram& datagram);
    void handle_discovery(const Discovery& heard, rte_mbuf* packet, Source source);
    void pass_on(unsigned worker, rte_mbuf* packet);
    void flush_outbox(unsigned worker);
    std::size_t run_timers();
    void announce_if_due();
    std::size_t serve_lanes();
    std::size_t serve_udp_senders();

    Interface interface_;
    const std::uint16_t udp_port_;
    const std::size_t window_bytes_max_;
    Device& device_;
    const HandOff& hand_off_;
    const unsigned worker_;

    Counters counters_;
    Egress egress_;
    Sender sender_;
    Schedule schedule_;
    std::vector<Listener> listeners_;
    std::vector<UdpSender*> udp_senders_; // Never grows past what is reserved.
    std::size_t next_udp_sender_ = 0;
    OwnLinesVector<Outbox> outboxes_;
    bool has_outboxed_ = false;
    Lane* last_lane_ = nullptr; // In this burst, whose packets mostly share a lane.
    bool is_held_back_ = false; // A queue is full or the pool is empty.
    Time now_;
    std::uint32_t link_changes_ = 0;
    std::atomic<std::uint32_t> recall_number_{0};
    Time announce_at_ = never;
    unsigned announcements_due_ = 0;
    std::atomic<std::uint64_t> dials_;
};

} // namespace trunkline::nic::dpdk
