#pragma once

#include "base/byte_stream.hh"
#include "cipher/traffic_key.hh"
#include "tls/records.hh"

#include <optional>
#include <utility>

namespace trunkline::tls {

/// Opens a session's records, once its handshake is over. It takes nothing from the stream below
/// beyond the record that it is reading.
///
/// A record that lies whole in that stream's buffer is opened from there into the caller's memory.
/// Only one that comes in parts, or that the caller has no room for, passes through this one's.
class RecordReader {
public:
    RecordReader(cipher::Suite suite, const cipher::Secret& secret, Role role)
        : key_(suite, secret), role_(role) {}

    /// As ByteStream::read().
    std::size_t read(BufferedStream& below, MutableBytes into);

    /// Why nothing more can be read, or empty.
    std::string_view failure() const { return failure_; }
    /// What the peer is to be told of that.
    std::optional<Alert> alert() const { return alert_; }

    /// True once after the peer has asked that our key change.
    bool take_rekey_request() { return std::exchange(is_rekey_requested_, false); }

private:
    static constexpr std::size_t sealed_bytes_max = record_bytes + sealing_bytes;

    std::optional<std::size_t> size_of_record(Bytes start);
    Bytes assemble(ByteStream& below);
    std::size_t open(Bytes record, MutableBytes into);
    void on_alert(Bytes alert);
    void on_handshake(Bytes messages);
    void fail(Alert alert, std::string_view reason);

    cipher::TrafficKey key_;
    std::uint64_t sequence_ = 0;
    Role role_;
    std::string_view failure_;
    std::optional<Alert> alert_;
    bool is_rekey_requested_ = false;

    // A handshake message may span records.
    std::array<std::byte, 4> message_header_{};
    std::size_t message_header_bytes_ = 0;
    std::size_t message_bytes_left_ = 0;

    std::size_t assembled_bytes_ = 0;
    Bytes unread_;
    std::array<std::byte, sealed_bytes_max> buffer_; // Holds one of those two at a time.
};

} // namespace trunkline::tls
