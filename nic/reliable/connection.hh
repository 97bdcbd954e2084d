#pragma once

#include "base/address.hh"
#include "base/byte_stream.hh"
#include "nic/reliable/ack_tracker.hh"
#include "nic/reliable/counters.hh"
#include "nic/reliable/path_validator.hh"
#include "nic/reliable/receive_buffer.hh"
#include "nic/reliable/receive_window.hh"
#include "nic/reliable/sealing.hh"
#include "nic/reliable/sender.hh"
#include "nic/stream.hh"

namespace trunkline::nic::reliable {

struct Settings {
    /// Packets to us carry this. Each end draws its own, and they are exchanged inside TLS.
    std::uint64_t local_id = 0;
    std::uint64_t remote_id = 0;
    /// Known to the dialling end only. The other learns it from the first packet.
    std::optional<Endpoint> remote;
    /// What the local port's MTU allows as UDP payload.
    std::size_t datagram_bytes_max = 1472;
    /// Bounds the send buffer, and the receive buffer.
    std::size_t window_bytes_max = 32 * mib;
    /// For challenges, and the timing of probes. Take it from a CSPRNG.
    std::uint64_t seed = 0;
    Keying keying;
};

struct Transmit {
    std::size_t bytes;
    Endpoint to;
};

/// A reliable byte stream over sealed datagrams, as a state machine that is told the time.
///
/// After start(), each turn of its driver calls handle_datagram() for a burst of packets and
/// handle_timeout() if next_deadline() has come, lets the application read and write, and calls
/// poll_transmit() until that yields nothing. One acknowledgement then answers the whole burst.
///
/// Silence never ends it; that is for its owner to judge.
class Connection final : public ByteStream {
public:
    /// Reserves all memory. Throws std::invalid_argument for a size out of range, and
    /// std::runtime_error.
    Connection(const Settings& settings, Counters& counters);

    void start(Time now);
    void handle_datagram(Time now, const Endpoint& from, Bytes datagram);
    void handle_timeout(Time now);

    /// Writes the next UDP payload into `out`, if one is due and `out` has room for
    /// `datagram_bytes_max`.
    std::optional<Transmit> poll_transmit(Time now, MutableBytes out);

    /// `never` if no timer runs. It may be in the past.
    Time next_deadline() const;

    /// Discards what is unsent, and returns what was lent. The next poll_transmit() yields one
    /// reset packet.
    void close();
    /// Ends it likewise, but keeps what was lent. Only the first reason counts, and it must last.
    void end_with_reset(std::string_view reason);

    // As in nic::Stream.
    void deliver_to(StreamSink& sink) { sink_ = &sink; }
    void lend(Bytes bytes, const BufferRef& owner);

    /// How often the sending key has changed. Any thread may ask.
    const Counter& key_updates() const { return sealer_.epoch(); }

    /// Whether packets have passed both ways. What is written before then waits.
    bool is_established() const { return sender_.is_established(); }
    bool has_readable() const { return received_.has_readable(); }
    /// The path's MTU as far as it is known, as UDP payload.
    std::size_t datagram_bytes() const { return sender_.datagram_bytes(); }
    /// The windowed minimum, once established.
    Duration min_rtt() const { return sender_.rtt().min(); }
    /// The estimate of the path's rate, as UDP payload. Until the path has been filled once, it is
    /// at least the initial window per RTT.
    double bytes_per_s() const { return sender_.bytes_per_s(); }

    /// Packets with data whose fate is known, and those of them that were lost.
    std::uint64_t data_packets_settled() const {
        return sender_.packets_arrived() + sender_.packets_lost();
    }
    std::uint64_t data_packets_lost() const { return sender_.packets_lost(); }

    std::size_t read(MutableBytes into) override { return received_.read(into); }
    std::size_t writable() const override;
    void write(Bytes bytes) override;
    /// Has nothing to do: poll_transmit() holds back no bytes in the hope of more.
    void flush() override {}
    std::string_view end_reason() const override { return end_reason_; }

private:
    bool has_ended() const { return !end_reason_.empty(); }

    bool takes(Bytes bytes);

    std::optional<Drop> receive(Time now, const Endpoint& from, Bytes datagram);
    std::optional<Drop> receive_data(Time now, const Endpoint& from, const SealedPacket& packet);
    std::optional<Drop> receive_frames(Time now, const Endpoint& from, const SealedPacket& packet);
    void fill_sink();
    void follow_peer(Time now, const Endpoint& from, const PacketHeader& header);
    void handle_response(std::uint64_t token);

    std::optional<Transmit> write_reset(std::byte* out);
    std::optional<Transmit> write_token(FrameType type, PathValidator::Token token, std::byte* out);
    std::optional<Transmit> write_to_peer(Time now, std::byte* out);
    void write_ack(Time now, FrameWriter& writer);
    std::optional<Transmit> finish(std::size_t bytes, const Endpoint& to);

    const std::uint64_t local_id_;
    StreamSink* sink_ = nullptr;
    OwnLinesVector<std::byte> scratch_; // For one body. As long as the longest datagram.
    Counters& counters_;
    std::string_view end_reason_;
    bool is_reset_due_ = false;
    bool has_new_data_ = false;

    std::optional<PathValidator::Token> response_due_;
    Sender sender_;
    ReceiveBuffer received_;
    ReceiveWindow window_;
    AckTracker arrivals_;
    PathValidator path_;
    Sealer sealer_;
    Opener opener_;
};

} // namespace trunkline::nic::reliable
