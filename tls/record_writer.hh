#pragma once

#include "base/byte_stream.hh"
#include "base/counter.hh"
#include "cipher/traffic_key.hh"
#include "tls/records.hh"

namespace trunkline::tls {

/// Seals a session's records, once its handshake is over, straight into the stream below.
///
/// Small writes gather in one record. A large one gets records of its own, so that it is not
/// copied here, and so that its reader can open it straight into a buffer of that size.
class RecordWriter {
public:
    RecordWriter(cipher::Suite suite, const cipher::Secret& secret) : key_(suite, secret) {}

    /// How many records are sent under one key.
    void rekey_every(std::uint64_t records);
    /// The key changes ahead of the next record.
    void rekey_soon() { records_left_ = 0; }
    /// Any thread may ask.
    const Counter& key_updates() const { return key_updates_; }

    /// How much write() takes, in any number of pieces, while the stream below has this room.
    std::size_t writable(std::size_t room) const;
    void write(BufferedStream& below, Bytes bytes);
    void send_gathered(BufferedStream& below);

    /// Only if there is room. Nothing may be written after it.
    void send_alert(BufferedStream& below, Alert alert);

    /// True if more was written than writable() allowed. That, and all since, was discarded.
    bool has_overrun() const { return has_overrun_; }

private:
    /// Well under the 2^24.5 records that RFC 8446, section 5.5, allows AES-GCM.
    static constexpr std::uint64_t records_per_key_default = 1U << 23U;
    /// Early, so that a fault in key updates shows at once and not after 128 GiB.
    static constexpr std::uint64_t records_first_key = 16;

    void send_data(BufferedStream& below, Bytes plaintext);
    void seal(BufferedStream& below, Content type, Bytes plaintext);

    cipher::TrafficKey key_;
    std::uint64_t sequence_ = 0;
    std::uint64_t records_per_key_ = records_per_key_default;
    std::uint64_t records_left_ = records_first_key;
    Counter key_updates_;
    bool has_overrun_ = false;
    std::size_t gathered_bytes_ = 0;
    std::array<std::byte, record_bytes> gathered_;
};

} // namespace trunkline::tls
