#include "nic/reliable/mtu_prober.hh"

namespace trunkline::nic::reliable {
namespace {

constexpr unsigned candidate_losses_max = 3;                   // MAX_PROBES
constexpr Duration search_interval = std::chrono::minutes(10); // PMTU_RAISE_TIMER
constexpr std::size_t ethernet_bytes = 1472;
constexpr std::size_t precision_bytes = 8;
/// Congestion and outages take large and small packets alike, and rarely for three rounds on end.
constexpr unsigned suspect_rounds_max = 3;

} // namespace

MtuProber::MtuProber(std::size_t bytes_max) : bytes_max_(bytes_max) {
    start_search();
}

void MtuProber::restart(std::uint64_t next_number) {
    *this = MtuProber(bytes_max_);
    trusted_end_ = next_number;
}

void MtuProber::handle_timeout(Time now) {
    if (now >= search_again_at_) {
        start_search();
    }
}

bool MtuProber::handle_lost(Time now, std::uint64_t number, const SentPacket& packet,
                            std::uint64_t next_number) {
    if (number == probe_number_) {
        probe_number_.reset();
        if (++candidate_losses_ == candidate_losses_max) {
            too_many_bytes_ = candidate_bytes_;
            choose_candidate(now);
        }
    }
    if (packet.is_mtu_probe || packet.bytes <= datagram_bytes_base || number < trusted_end_) {
        return false;
    }
    trusted_end_ = next_number;
    suspect_bytes_ = std::max<std::size_t>(suspect_bytes_, packet.bytes);
    return ++suspect_rounds_ >= suspect_rounds_max;
}

/// Most paths carry all that the port does, so that is tried first.
void MtuProber::start_search() {
    too_many_bytes_ = bytes_max_ + 1;
    candidate_bytes_ = bytes_ < bytes_max_ ? bytes_max_ : 0;
    search_again_at_ = never;
}

void MtuProber::choose_candidate(Time now) {
    probe_number_.reset();
    candidate_losses_ = 0;
    if (bytes_ < ethernet_bytes && ethernet_bytes < too_many_bytes_) {
        candidate_bytes_ = ethernet_bytes;
    } else if (too_many_bytes_ - bytes_ > precision_bytes) {
        candidate_bytes_ = (bytes_ + too_many_bytes_) / 2;
    } else {
        candidate_bytes_ = 0;
        search_again_at_ = bytes_ < bytes_max_ ? now + search_interval : never;
    }
}

} // namespace trunkline::nic::reliable
