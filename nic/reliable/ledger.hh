#pragma once

#include "base/time.hh"
#include "nic/reliable/circular_buffer.hh"
#include "nic/reliable/delivery_sampler.hh"
#include "nic/reliable/packet.hh"

#include <algorithm>

namespace trunkline::nic::reliable {

struct SentPacket {
    enum class State : std::uint8_t { in_flight, acknowledged, lost };

    Time sent_at;
    DeliveryStamp delivery;
    std::uint64_t offset = 0;
    std::uint16_t data_bytes = 0;
    std::uint16_t bytes = 0;
    bool is_mtu_probe = false;
    bool is_app_limited = false;
    State state = State::in_flight;
    std::uint32_t acknowledged_span = 1; // Once acknowledged: so are this many, from this one on.

    Range offsets() const { return {offset, offset + data_bytes}; }
};

/// The numbered packets that were sent, and what became of them. Lost ones are kept for a while,
/// in case they turn out to be only late.
class Ledger {
public:
    explicit Ledger(std::size_t packets_max) : packets_(packets_max) {}

    std::uint64_t next_number() const { return packets_.end_position(); }
    std::size_t bytes_in_flight() const { return bytes_in_flight_; }
    bool has_in_flight() const { return oldest_ < next_number(); }
    bool is_full() const { return next_number() - oldest_ == packets_.capacity(); }

    /// The oldest packet in flight, if has_in_flight().
    std::uint64_t oldest_number() const { return oldest_; }
    const SentPacket& oldest() const { return packets_[oldest_]; }

    /// The ledger must not be full.
    void add(const SentPacket& packet) {
        if (packets_.is_full()) {
            packets_.pop();
        }
        packets_.push(packet);
        bytes_in_flight_ += packet.bytes;
    }

    /// Calls `visit(number, packet)` for each packet not acknowledged before, while it still has
    /// its old state. A range that is reported again costs one step, not one per packet.
    template <typename Visit>
    void acknowledge(Range numbers, Visit visit) {
        numbers.begin = std::max(numbers.begin, packets_.front_position());
        if (numbers.empty()) {
            return;
        }
        std::uint64_t number = numbers.begin;
        while (number < numbers.end) {
            SentPacket& packet = packets_[number];
            if (packet.state != SentPacket::State::acknowledged) {
                visit(number, packet);
                settle(packet, SentPacket::State::acknowledged);
            }
            number += packet.acknowledged_span;
        }
        packets_[numbers.begin].acknowledged_span = number - numbers.begin;
        skip_settled();
    }

    void note_oldest_lost() {
        assert(has_in_flight() && oldest().state == SentPacket::State::in_flight);
        settle(packets_[oldest_], SentPacket::State::lost);
        skip_settled();
    }

    /// Lets go of acknowledged packets, and of lost ones sent before `horizon`.
    void forget(Time horizon) {
        while (packets_.front_position() < oldest_ &&
               (packets_.front().state == SentPacket::State::acknowledged ||
                packets_.front().sent_at < horizon)) {
            packets_.pop();
        }
    }

private:
    void settle(SentPacket& packet, SentPacket::State state) {
        if (packet.state == SentPacket::State::in_flight) {
            bytes_in_flight_ -= packet.bytes;
        }
        packet.state = state;
    }

    void skip_settled() {
        while (has_in_flight() && oldest().state != SentPacket::State::in_flight) {
            oldest_ += oldest().acknowledged_span;
        }
    }

    CircularBuffer<SentPacket> packets_;
    std::uint64_t oldest_ = 0;
    std::size_t bytes_in_flight_ = 0;
};

} // namespace trunkline::nic::reliable
