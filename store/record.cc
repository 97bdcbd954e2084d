#include "store/record.hh"

#include "wire/frame.hh"

#include <isa-l/crc.h>

namespace trunkline::storage {
namespace {

constexpr std::size_t read_ahead_bytes = 64 * kib;
constexpr std::size_t claims_bytes_max = 64 * mib;
constexpr std::size_t checksummed_from = offsetof(RecordHeader, claims_bytes);

std::uint32_t checksum(Bytes bytes, std::uint32_t start) {
    return ::crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data())),
                         static_cast<int>(bytes.size()), start);
}

std::optional<std::vector<Claim>> parse_claims(Bytes bytes, std::uint32_t body_bytes) {
    std::vector<Claim> claims;
    for (ByteReader reader(bytes); !reader.rest().empty();) {
        Claim& claim = claims.emplace_back(Claim{reader.read<ClaimHeader>()});
        for (std::uint32_t index = 0; index < claim.extents && reader.ok(); ++index) {
            const Extent place = claim.places.emplace_back(reader.read<Extent>());
            if (place.begin > place.end || place.end > body_bytes) {
                return std::nullopt;
            }
        }
        if (!reader.ok() || claim.places.empty() != (claim.kind == Claim::Kind::settlement) ||
            claim.end() <= claim.first) {
            return std::nullopt;
        }
    }
    return claims;
}

} // namespace

std::uint64_t Claim::bytes() const {
    std::uint64_t total = sizeof(RecordHeader) + sizeof(ClaimHeader);
    for (const Extent place : places) {
        total += sizeof place + place.end - place.begin;
    }
    return total;
}

void append_record(std::vector<std::byte>& to, std::uint32_t salt, std::uint64_t now_ms,
                   std::span<const Claim> claims, std::span<const Bytes> body) {
    const auto add = [&to](Bytes bytes) { to.insert(to.end(), bytes.begin(), bytes.end()); };
    const std::size_t start = to.size();
    RecordHeader header{.written_ms = now_ms};
    add(object_bytes(header));
    for (const Claim& claim : claims) {
        ClaimHeader head = claim;
        head.extents = static_cast<std::uint32_t>(claim.places.size());
        add(object_bytes(head));
        add(std::as_bytes(std::span(claim.places)));
    }
    const std::size_t body_start = to.size();
    std::ranges::for_each(body, add);

    RecordHeader::own_magic.copy(header.magic.data(), header.magic.size());
    header.claims_bytes = static_cast<std::uint32_t>(body_start - start - sizeof header);
    header.body_bytes = static_cast<std::uint32_t>(to.size() - body_start);
    header.body_checksum = checksum(Bytes(to).subspan(body_start), salt);
    store(&to[start], header);
    header.head_checksum =
        checksum(Bytes(to).first(body_start).subspan(start + checksummed_from), salt);
    store(&to[start], header);
}

Bytes RecordReader::fetch(std::uint64_t offset, std::size_t size) {
    size = std::min<std::uint64_t>(size, end_ - offset);
    if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
        window_offset_ = offset;
        window_.resize(std::min<std::uint64_t>(std::max(size, read_ahead_bytes), end_ - offset));
        window_.resize(file_.read(offset, window_));
    }
    const Bytes rest = Bytes(window_).subspan(offset - window_offset_);
    return rest.first(std::min(size, rest.size()));
}

std::optional<Record> RecordReader::parse() {
    Record record{.header = ByteReader(fetch(offset_, sizeof(RecordHeader))).read<RecordHeader>(),
                  .offset = offset_};
    const RecordHeader& header = record.header;
    if (std::string_view(header.magic.data(), header.magic.size()) != RecordHeader::own_magic ||
        header.claims_bytes > claims_bytes_max || header.body_bytes > wire::frame_bytes_max ||
        record.end() > end_) {
        return std::nullopt;
    }
    const Bytes head = fetch(offset_, sizeof header + header.claims_bytes);
    if (head.size() < sizeof header + header.claims_bytes ||
        checksum(head.subspan(checksummed_from), salt_) != header.head_checksum) {
        return std::nullopt;
    }
    auto claims = parse_claims(head.subspan(sizeof header), header.body_bytes);
    if (!claims) {
        return std::nullopt;
    }
    record.claims = std::move(*claims);
    return record;
}

std::optional<Record> RecordReader::next() {
    constexpr std::size_t searched_bytes = 4 * kib;
    while (offset_ < end_) {
        if (std::optional<Record> record = parse()) {
            offset_ = record->end();
            return record;
        }
        note_damage(offset_);
        const std::string_view text = text_of(fetch(offset_ + 1, searched_bytes));
        const std::size_t found = text.find(RecordHeader::own_magic);
        offset_ = found != text.npos             ? offset_ + 1 + found
                  : text.size() < searched_bytes ? end_
                                                 : offset_ + text.size() - sizeof(RecordHeader);
    }
    return std::nullopt;
}

std::optional<Bytes> RecordReader::body_of(const Record& record) {
    const Bytes body = fetch(record.body_offset(), record.header.body_bytes);
    if (body.size() == record.header.body_bytes &&
        checksum(body, salt_) == record.header.body_checksum) {
        return body;
    }
    note_damage(record.offset);
    return std::nullopt;
}

} // namespace trunkline::storage
