#pragma once

// Packet protection, after QUIC's (RFC 9001, sections 5 and 6). Each key of a direction has an
// epoch, counted from 0, and a packet shows the epoch's two low bits as its phase.

#include "cipher/traffic_key.hh"
#include "nic/reliable/packet.hh"
#include "nic/reliable/replay_window.hh"

namespace trunkline::nic::reliable {

inline constexpr cipher::Suite packet_suite = cipher::Suite::aes_128_gcm;

/// The secrets are 32 bytes each, and must never serve another connection.
struct Keying {
    cipher::Secret sending;
    cipher::Secret receiving;
    std::uint64_t packets_per_key = UINT64_MAX; // The cipher's own limit applies too.
};

/// Seals the packets of one direction.
class Sealer {
public:
    /// RFC 9001, section 6.6.
    static constexpr std::uint64_t packets_per_key_max = 1U << 23U;

    Sealer(const cipher::Secret& secret, std::uint64_t packets_per_key, std::uint64_t lane_id);

    /// Each writes a packet at `out` and returns its size. `body` must lie elsewhere.
    /// The number must be higher than any that this was given before.
    std::size_t seal_numbered(PacketType type, std::uint64_t number, std::uint64_t offset,
                              Bytes body, std::byte* out);
    std::size_t seal_signal(Bytes body, std::byte* out) {
        return seal(PacketType::signal, next_signal_++, 0, body, out);
    }
    std::size_t seal_reset(std::byte* out) {
        return seal(PacketType::reset, next_signal_++, 0, {}, out);
    }

    /// The peer has opened a packet of this epoch, so it holds the key of the next.
    void handle_confirmed(std::uint32_t epoch) {
        is_confirmed_ = is_confirmed_ || epoch == static_cast<std::uint32_t>(epoch_.get());
    }

    /// True if the key has room for one more packet only, and cannot change.
    bool is_worn_out() const { return !is_confirmed_ && packets_ + 1 >= packets_per_key_max; }

    /// How often the key has changed. Any thread may ask.
    const Counter& epoch() const { return epoch_; }

private:
    std::size_t seal(PacketType type, std::uint64_t number, std::uint64_t offset, Bytes body,
                     std::byte* out);

    cipher::TrafficKey key_;
    const std::uint64_t lane_id_;
    const std::uint64_t packets_per_key_;
    std::uint64_t packets_ = 0; // Under this key.
    std::uint64_t packets_wanted_;
    std::uint64_t numbered_end_ = 0;
    std::uint64_t next_signal_ = 0;
    bool is_confirmed_ = true;
    Counter epoch_;
};

/// Opens the packets of one direction, each at most once.
class Opener {
public:
    explicit Opener(const cipher::Secret& secret);

    /// Writes the body at `to`, which has room for it. After a refusal, what lies there is garbage
    /// and nothing has changed.
    std::optional<Drop> open(const SealedPacket& packet, std::byte* to);

    /// Whether no packet of the same series has a higher number.
    bool is_newest(const PacketHeader& header) const {
        return header.number() + 1 >= windows_[series_of(header)].number_end();
    }

    /// The newest under which a packet has been opened.
    std::uint64_t epoch() const { return epoch_; }

    /// True after so many forgeries that one might succeed (RFC 9001, section 6.6).
    bool is_worn_out() const { return forgeries_ >= std::uint64_t{1} << 52U; }

private:
    static std::size_t series_of(const PacketHeader& header) {
        return is_acknowledged(header.type()) ? 0 : 1;
    }
    cipher::TrafficKey& key_of(std::uint64_t epoch) { return keys_[epoch % keys_.size()]; }

    std::uint64_t epoch_ = 0;
    std::uint64_t forgeries_ = 0;
    /// The last, for stragglers, this one, and the next. That is derived ahead, so that a forged
    /// phase costs no more than any forgery.
    std::array<cipher::TrafficKey, 3> keys_;
    std::array<ReplayWindow, 2> windows_;
};

} // namespace trunkline::nic::reliable
