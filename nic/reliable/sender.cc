#include "nic/reliable/sender.hh"

namespace trunkline::nic::reliable {
namespace {

constexpr std::size_t ledger_packets_min = 1024;
constexpr unsigned probes_per_timeout = 2;
/// How many probe timeouts a lost packet is remembered for.
constexpr int loss_memory_timeouts = 3;
/// The first samples may come from a peer that was asleep, so several are taken in a row.
constexpr std::uint64_t rtt_samples_min = 8;
constexpr Duration rtt_refresh_interval = std::chrono::milliseconds(100);

} // namespace

Sender::Sender(std::size_t datagram_bytes_max, std::size_t window_bytes_max, Counters& counters)
    : counters_(counters), buffer_(window_bytes_max),
      ledger_(std::max(window_bytes_max / kib, ledger_packets_min)), mtu_(datagram_bytes_max) {}

void Sender::handle_sent(Time now, Due due, Range offsets, std::size_t packet_bytes) {
    if (ledger_.is_full()) [[unlikely]] {
        lose_oldest(now); // Only a timeout probe gets here, and it must go out.
    }
    const std::uint64_t number = next_number();
    if (due == Due::mtu_probe) {
        mtu_.handle_probe_sent(number);
    }
    ledger_.add({.sent_at = now,
                 .offset = offsets.begin,
                 .data_bytes = static_cast<std::uint16_t>(offsets.size()),
                 .bytes = static_cast<std::uint16_t>(packet_bytes),
                 .is_mtu_probe = due == Due::mtu_probe});
    if (due == Due::data) {
        cubic_.handle_sent(number, ledger_.bytes_in_flight());
        pacer_.handle_sent(now, packet_bytes);
        may_exceed_window_ = false;
    }
    timeout_probes_due_ -= due == Due::timeout_probe ? 1 : 0;
    // A packet right behind an MTU probe shows its loss without waiting for a timeout.
    is_ping_due_ = due == Due::mtu_probe;
    probe_timer_start_ = now;
}

Range Sender::take_data(Due due) {
    // The last probe of each timeout is small, to get an answer out of an MTU black hole.
    const std::size_t bytes_max =
        (timeout_probes_due_ == 1 ? datagram_bytes_base : mtu_.datagram_bytes()) -
        overhead_of(PacketType::data);
    Range resent;
    if (due == Due::data) {
        if (!buffer_.has_lost()) [[likely]] {
            return buffer_.take_unsent(bytes_max);
        }
        resent = buffer_.take_lost(bytes_max);
    } else if (due == Due::timeout_probe) {
        resent = buffer_.outstanding();
        resent.end = std::min(resent.end, resent.begin + bytes_max);
    }
    counters_.bytes_resent.add(resent.size());
    return resent;
}

void Sender::refresh_rtt(Time now) {
    if (!ledger_.has_in_flight() && now - rtt_.sampled_at() >= rtt_refresh_interval) {
        ping();
    }
}

void Sender::handle_ack(Time now, const Ack& ack) {
    if (ack.fields.offset_limit > buffer_.limit()) {
        window_probes_ = 0;
    }
    buffer_.handle_progress(ack.fields.offset_received, ack.fields.offset_limit);
    acknowledge_packets(now, ack);
    detect_losses(now);
    ledger_.forget(now - loss_memory_timeouts * rtt_.probe_timeout());
    assert(ledger_.has_in_flight() == (ledger_.bytes_in_flight() > 0));

    // Only the offset frees bytes. If a packet is acknowledged and its bytes are not, the hole
    // shows here, and is filled rather than left to stall the stream.
    if (!ledger_.has_in_flight() && !buffer_.has_lost()) {
        buffer_.note_lost(buffer_.outstanding());
    }
}

void Sender::acknowledge_packets(Time now, const Ack& ack) {
    Range numbers{next_number(), 0};
    std::size_t bytes = 0;
    Time newest_sent_at;
    const auto visit = [&](std::uint64_t number, const SentPacket& packet) {
        numbers = {std::min(numbers.begin, number), number + 1};
        newest_sent_at = packet.sent_at;
        loss_detector_.handle_acknowledged(now, number, packet, rtt_);
        mtu_.handle_acknowledged(now, number, packet);
        if (packet.data_bytes == 0) {
            return;
        }
        ++packets_arrived_;
        if (packet.state == SentPacket::State::lost) {
            --packets_lost_;
            counters_.spurious_losses.add();
            cubic_.handle_spurious_loss(number);
        } else {
            bytes += packet.bytes;
        }
    };
    for (std::size_t i = ack.range_count(); i-- > 0;) {
        ledger_.acknowledge(ack.range(i), visit);
    }
    if (numbers.empty()) {
        return;
    }

    is_established_ = true;
    probe_timeouts_ = 0;
    if (numbers.end == ack.fields.number_end) {
        rtt_.add_sample(now, now - newest_sent_at, std::chrono::microseconds(ack.fields.delay_us));
    }
    if (rtt_.sample_count() < rtt_samples_min && !ledger_.has_in_flight()) {
        ping();
    }
    cubic_.set_packet_bytes(mtu_.datagram_bytes());
    cubic_.handle_acknowledged(now, numbers, bytes, next_number(), rtt_);
}

void Sender::detect_losses(Time now) {
    loss_at_ = never;
    while (ledger_.has_in_flight()) {
        const Time lost_at =
            loss_detector_.lost_at(ledger_.oldest_number(), ledger_.oldest(), rtt_);
        if (lost_at > now) {
            loss_at_ = lost_at;
            break;
        }
        lose_oldest(now);
    }
    pacer_.set_rate(cubic_, rtt_, mtu_.datagram_bytes());
}

void Sender::lose_oldest(Time now) {
    const std::uint64_t number = ledger_.oldest_number();
    const SentPacket packet = ledger_.oldest();
    ledger_.note_oldest_lost();

    const bool is_persistent = loss_detector_.handle_lost(number, packet, rtt_);
    // Probes and pings go missing for other reasons than congestion: their size, or a peer that is
    // not listening yet.
    if (packet.data_bytes > 0) {
        ++packets_lost_;
        counters_.packets_lost.add();
        buffer_.note_lost(packet.offsets());
        if (cubic_.handle_lost(number, next_number())) {
            loss_detector_.handle_congestion();
            may_exceed_window_ = buffer_.has_lost();
        }
        if (is_persistent) {
            cubic_.handle_persistent_congestion();
        }
    }
    if (mtu_.handle_lost(now, number, packet, next_number())) {
        counters_.mtu_black_holes.add();
        restart_search_and_window();
    }
}

void Sender::handle_timeout(Time now) {
    mtu_.handle_timeout(now);
    if (now >= loss_at_) {
        detect_losses(now);
    }
    if (now < probe_at()) {
        return;
    }
    probe_timer_start_ = now;
    if (ledger_.has_in_flight()) {
        counters_.probe_timeouts.add();
        ++probe_timeouts_;
        timeout_probes_due_ = probes_per_timeout;
    } else {
        ++window_probes_;
        ping();
    }
    // The frames may go another way, and then their memory must not wait for this one.
    if (probe_timeouts_ + window_probes_ > 1) {
        buffer_.copy_loans();
    }
}

void Sender::handle_new_path() {
    rtt_.restart();
    restart_search_and_window();
}

void Sender::restart_search_and_window() {
    mtu_.restart(next_number());
    cubic_ = Cubic(next_number());
}

Time Sender::probe_at() const {
    if (ledger_.has_in_flight()) {
        return loss_at_ == never ? probe_timer_start_ + rtt_.backed_off(probe_timeouts_) : never;
    }
    // Nobody repeats a window update, so the end that waits for one has to ask.
    return buffer_.is_blocked_by_peer() ? probe_timer_start_ + rtt_.backed_off(window_probes_)
                                        : never;
}

Time Sender::deadline() const {
    const Time paced_at = may_send_data() ? pacer_.ready_at() : never;
    return std::min({loss_at_, probe_at(), paced_at, mtu_.deadline()});
}

} // namespace trunkline::nic::reliable
