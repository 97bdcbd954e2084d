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
/// Each answer takes room from the peer's data: 2% at 50 kbit/s, were it asked for every 100 ms.
constexpr int rtt_refresh_round_trips = 8;
/// How long what is written may wait to be sent, at the rate of the path.
constexpr Seconds unsent_time_max = std::chrono::milliseconds(10);

} // namespace

Sender::Sender(std::size_t datagram_bytes_max, std::size_t window_bytes_max, std::uint64_t seed,
               Counters& counters)
    : counters_(counters), seed_(seed), buffer_(window_bytes_max),
      ledger_(std::max(window_bytes_max / kib, ledger_packets_min)), bbr_(seed, 0),
      mtu_(datagram_bytes_max) {
    apply_rates();
}

void Sender::handle_sent(Time now, Due due, Range offsets, std::size_t packet_bytes) {
    if (ledger_.is_full()) [[unlikely]] {
        lose_oldest(now); // Only a timeout probe gets here, and it must go out.
    }
    const std::uint64_t number = next_number();
    if (due == Due::mtu_probe) {
        mtu_.handle_probe_sent(number);
    }
    if (now >= starved_at_) {
        app_limited_end_ = number + 1;
        bbr_.handle_app_limited(now);
    }
    ledger_.add({.sent_at = now,
                 .delivery = sampler_.stamp(now, ledger_.has_in_flight()),
                 .offset = offsets.begin,
                 .data_bytes = static_cast<std::uint16_t>(offsets.size()),
                 .bytes = static_cast<std::uint16_t>(packet_bytes),
                 .is_mtu_probe = due == Due::mtu_probe,
                 .is_app_limited = acknowledged_end_ < app_limited_end_});
    if (due == Due::data) {
        pacer_.handle_sent(now, packet_bytes);
        may_exceed_window_ = false;
    }
    timeout_probes_due_ -= due == Due::timeout_probe ? 1 : 0;
    // A packet right behind an MTU probe shows its loss without waiting for a timeout.
    is_ping_due_ = due == Due::mtu_probe;
    probe_timer_start_ = now;
    watch_for_starvation(now);
}

void Sender::watch_for_starvation(Time now) {
    // A peer's window that is used up by a queue leaves no gap on the path, and nor does a writer
    // that refills the buffer on its next turn.
    const bool is_fed =
        buffer_.has_sendable() || ledger_.bytes_in_flight() >= bbr_.window_bytes() ||
        (buffer_.is_blocked_by_peer() && rtt_.latest() >= 2 * rtt_.of_path() + host_delay_max);
    starved_at_ =
        is_fed ? never : std::min(starved_at_, std::max(now + rtt_.min() / 8, pacer_.ready_at()));
}

void Sender::apply_rates() {
    pacer_.set_rate(bbr_.pacing_bytes_per_s(rtt_), mtu_.datagram_bytes());
    buffer_.allow_unsent(static_cast<std::size_t>(bytes_per_s() * unsent_time_max.count()));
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
    const Duration interval = std::max(rtt_refresh_interval, rtt_refresh_round_trips * rtt_.min());
    if (!ledger_.has_in_flight() && now - rtt_.sampled_at() >= interval) {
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
    if (starved_at_ == never) {
        watch_for_starvation(now);
    }
}

void Sender::acknowledge_packets(Time now, const Ack& ack) {
    std::uint64_t number_end = 0;
    std::size_t bytes = 0;
    const SentPacket* newest = nullptr;
    const auto visit = [&](std::uint64_t number, const SentPacket& packet) {
        number_end = number + 1;
        newest = &packet;
        bytes += packet.bytes;
        loss_detector_.handle_acknowledged(now, number, packet, rtt_);
        mtu_.handle_acknowledged(now, number, packet);
        if (packet.data_bytes == 0) {
            return;
        }
        ++packets_arrived_;
        if (packet.state == SentPacket::State::lost) {
            --packets_lost_;
            counters_.spurious_losses.add();
            bbr_.handle_spurious_loss(packet.bytes);
        }
    };
    for (std::size_t i = ack.range_count(); i-- > 0;) {
        ledger_.acknowledge(ack.range(i), visit);
    }
    if (newest == nullptr) {
        return;
    }

    is_established_ = true;
    probe_timeouts_ = 0;
    if (number_end == ack.fields.number_end) {
        rtt_.add_sample(now, now - newest->sent_at, std::chrono::microseconds(ack.fields.delay_us));
    }
    if (rtt_.sample_count() < rtt_samples_min && !ledger_.has_in_flight()) {
        ping();
    }
    acknowledged_end_ = std::max(acknowledged_end_, number_end);
    const Delivery delivery{
        .number_end = number_end,
        .bytes = bytes,
        .bytes_per_s = sampler_.sample_bytes_per_s(now, bytes, newest->sent_at, newest->delivery),
        .is_app_limited = newest->is_app_limited,
        .bytes_in_flight = ledger_.bytes_in_flight()};
    bbr_.set_packet_bytes(mtu_.datagram_bytes());
    bbr_.handle_delivery(now, delivery, next_number(), rtt_);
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
    apply_rates();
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
        bbr_.handle_lost(number, packet.bytes);
        if (number >= loss_round_end_) {
            loss_round_end_ = next_number();
            loss_detector_.handle_congestion();
            may_exceed_window_ = buffer_.has_lost();
        }
        if (is_persistent) {
            bbr_.handle_persistent_congestion();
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
    bbr_ = Bbr(seed_, next_number());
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
