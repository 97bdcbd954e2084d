// Input: the plaintext of TLS records, each after a length byte, from a peer that has the key. They
// must read the same however they are cut, and whatever room the reader gives.

#include "tests/fuzz/harness.hh"
#include "tests/unit/tls/pipe.hh"
#include "tls/record_reader.hh"

namespace trunkline::fuzz {
namespace {

constexpr cipher::Suite record_suite = cipher::Suite::aes_128_gcm;

std::string read_records(const cipher::Secret& secret, const std::vector<std::string_view>& pieces,
                         std::size_t room) {
    tls::Wire wire(mib);
    tls::RecordReader reader(record_suite, secret, tls::Role::dialler);
    std::vector<std::byte> into(room);
    std::string transcript;
    for (const std::string_view piece : pieces) {
        wire.acceptor_end.write(bytes_of(piece));
        wire.acceptor_end.flush();
        while (const std::size_t count = reader.read(wire.dialler_end, into)) {
            transcript += text_of(Bytes(into).first(count));
        }
    }
    return transcript.append(reader.failure());
}

} // namespace

bool records(std::string_view input) {
    const cipher::Secret secret(std::array<std::byte, 32>{});
    cipher::TrafficKey key(record_suite, secret);
    std::string sealed;
    std::uint64_t sequence = 0;
    ByteReader reader(bytes_of(input));
    // With more, the limit on records without data would depend on the cuts.
    for (int count = 0; count < 32 && !reader.rest().empty(); ++count) {
        const Bytes plaintext = reader.take(reader.read<std::uint8_t>());
        const std::size_t length = plaintext.size() + cipher::tag_bytes;
        const std::array<std::uint8_t, 5> header{23, 3, 3, static_cast<std::uint8_t>(length >> 8U),
                                                 static_cast<std::uint8_t>(length)};
        std::vector<std::byte> record(header.size() + length);
        const cipher::Piece piece{plaintext, store(record.data(), header)};
        key.seal(sequence++, object_bytes(header), {&piece, 1}, piece.to + plaintext.size());
        sealed += text_of(record);
        if (text_of(plaintext) == std::string_view("\x18\0\0\1\0\x16", 6)) {
            key.succeed(key);
            sequence = 0;
        }
    }
    const std::string whole = read_records(secret, {sealed}, 64 * kib);
    require(whole == read_records(secret, cut(sealed), 1 + input.size() % 200));
    require(whole == read_records(secret, {sealed}, 1 + input.size() % 7));
    return whole.ends_with(closed_by_peer);
}

} // namespace trunkline::fuzz
