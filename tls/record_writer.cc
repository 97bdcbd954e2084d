#include "tls/record_writer.hh"

#include <algorithm>

namespace trunkline::tls {
namespace {

constexpr std::size_t large_write_bytes = 4 * kib;

/// Its length is 1, and it does not ask the peer for an update in return.
constexpr std::array<std::uint8_t, 5> key_update{
    static_cast<std::uint8_t>(HandshakeType::key_update), 0, 0, 1, 0};
/// The peer can ask for a KeyUpdate ahead of any record, so each leaves room for one.
constexpr std::size_t overhead_bytes = 2 * sealing_bytes + key_update.size();

std::size_t minus_or_zero(std::size_t from, std::size_t amount) {
    return from - std::min(from, amount);
}

} // namespace

void RecordWriter::rekey_every(std::uint64_t records) {
    records_per_key_ = std::max<std::uint64_t>(records, 1);
    records_left_ = std::min(records_left_, records_per_key_);
}

// At worst each large write ends a record of small ones and takes one itself, and one more follows.
std::size_t RecordWriter::writable(std::size_t room) const {
    constexpr std::size_t sealed_bytes = large_write_bytes + 2 * overhead_bytes;
    room = minus_or_zero(room, gathered_bytes_ > 0 ? gathered_bytes_ + overhead_bytes : 0);
    return room / sealed_bytes * large_write_bytes +
           std::min(minus_or_zero(room % sealed_bytes, overhead_bytes), large_write_bytes - 1);
}

void RecordWriter::write(BufferedStream& below, Bytes bytes) {
    if (bytes.size() >= large_write_bytes) {
        send_gathered(below);
        while (!bytes.empty()) {
            const std::size_t count = std::min(bytes.size(), record_bytes);
            send_data(below, bytes.first(count));
            bytes = bytes.subspan(count);
        }
    }
    while (!bytes.empty()) {
        gathered_bytes_ += move_bytes(bytes, MutableBytes(gathered_).subspan(gathered_bytes_));
        if (gathered_bytes_ == record_bytes) {
            send_gathered(below);
        }
    }
}

void RecordWriter::send_gathered(BufferedStream& below) {
    if (gathered_bytes_ > 0) {
        send_data(below, Bytes(gathered_).first(gathered_bytes_));
        gathered_bytes_ = 0;
    }
}

void RecordWriter::send_alert(BufferedStream& below, Alert alert) {
    constexpr std::uint8_t fatal = 2;
    seal(below, Content::alert, object_bytes(std::array{fatal, static_cast<std::uint8_t>(alert)}));
}

void RecordWriter::send_data(BufferedStream& below, Bytes plaintext) {
    if (records_left_ == 0) {
        seal(below, Content::handshake, object_bytes(key_update));
        key_.succeed(key_);
        sequence_ = 0;
        records_left_ = records_per_key_;
        key_updates_.add();
    }
    --records_left_;
    seal(below, Content::data, plaintext);
}

void RecordWriter::seal(BufferedStream& below, Content type, Bytes plaintext) {
    // A stream that has ended may have lost its room, and may still hold bytes to read.
    if (!below.end_reason().empty()) {
        return;
    }
    const std::size_t size = plaintext.size() + sealing_bytes;
    has_overrun_ = has_overrun_ || size > below.writable();
    if (has_overrun_) {
        return;
    }
    const std::size_t length = size - record_header_bytes;
    const std::array<std::uint8_t, record_header_bytes> header{
        static_cast<std::uint8_t>(Content::data), 3, 3, static_cast<std::uint8_t>(length >> 8U),
        static_cast<std::uint8_t>(length)};
    std::byte* const body = store(below.claim(), header);
    std::byte* const end = body + plaintext.size();
    const std::array<cipher::Piece, 2> pieces{{{plaintext, body}, {object_bytes(type), end}}};
    key_.seal(sequence_++, object_bytes(header), pieces, end + sizeof type);
    below.commit(size);
}

} // namespace trunkline::tls
