// Input: a digit, and then changes to a store's segment, each two bytes for the place and one to
// mix in. With 1 the checksums are then made right again, and with 2 the last change cuts the file.

#include "store/store.hh"
#include "tests/fuzz/harness.hh"
#include "tests/sim/disk.hh"
#include "wire/frame.hh"

#include <isa-l/crc.h>

namespace trunkline::fuzz {
namespace {

using storage::Page;

constexpr std::uint32_t store_salt = 7;
constexpr std::uint8_t stored_frames = 12;
constexpr storage::Store::Limits store_limits{64 * mib, 1'000'000};
const storage::HolderId stored_for = storage::holder_id(storage::HolderKind::durable, 0, 0, "d");

std::vector<std::byte> numbered_frame(std::uint8_t number) {
    const wire::FrameFields fields{.topic = "t"};
    std::vector<std::byte> frame(fields.head_bytes() + 20 + number, std::byte{number});
    fields.write_head(frame.data(), 20 + number);
    return frame;
}

/// Returns where each record begins, and where the last ends.
std::vector<std::size_t> fill_store(sim::Disk& disk) {
    storage::Store filled(disk, store_limits, store_salt, [](storage::Request&) {});
    filled.add_durable(0, "d", "");
    std::vector<std::size_t> starts{storage::segment_header.size()};
    for (std::uint8_t number = 0; number < stored_frames; ++number) {
        std::vector<std::byte> frame = numbered_frame(number);
        Buffer buffer{};
        buffer.data = frame.data();
        buffer.size = static_cast<std::uint32_t>(frame.size());
        const storage::Extent all{0, buffer.size};
        storage::Request request{0, stored_for,
                                 storage::request::Append{.kind = storage::HolderKind::durable,
                                                          .frames = &buffer,
                                                          .extents = {&all, 1}}};
        filled.take(request);
        require(filled.write(1));
        starts.push_back(disk.used_bytes());
    }
    filled.finish();
    return starts;
}

void mend_checksums(MutableBytes record) {
    const auto checksum = [](MutableBytes bytes) {
        return ::crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()),
                             static_cast<int>(bytes.size()), store_salt);
    };
    auto header = load<storage::RecordHeader>(record.data());
    const std::size_t head_bytes = sizeof header + header.claims_bytes;
    if (head_bytes + header.body_bytes <= record.size()) {
        header.body_checksum = checksum(record.subspan(head_bytes, header.body_bytes));
        store(record.data(), header);
        header.head_checksum = checksum(
            record.first(head_bytes).subspan(offsetof(storage::RecordHeader, claims_bytes)));
        store(record.data(), header);
    }
}

void check_page(const Page& page, bool is_forged) {
    std::uint64_t next = 0;
    for (const Page::Piece& piece : page.pieces) {
        require(piece.first == std::exchange(next, piece.first + piece.count));
        std::uint64_t number = piece.first;
        for (Bytes rest = piece.kind == Page::Piece::Kind::frames ? page.bytes_of(piece) : Bytes();
             !rest.empty(); ++number) {
            const std::optional<wire::Frame> frame = wire::Frame::parse(rest);
            require(frame && frame->size() <= rest.size());
            require(is_forged ||
                    std::ranges::equal(rest.first(frame->size()),
                                       numbered_frame(static_cast<std::uint8_t>(number))));
            rest = rest.subspan(frame->size());
        }
        require(piece.kind != Page::Piece::Kind::frames || number == next);
    }
    require(is_forged || next == stored_frames); // Each is there, or told of.
}

} // namespace

bool segment(std::string_view input) {
    const unsigned manner = take_digit(input, 3);
    sim::Disk disk(0);
    const std::vector<std::size_t> starts = fill_store(disk);
    const std::string name = disk.list().begin()->first;
    std::vector<std::byte> segment(disk.used_bytes());
    disk.open(name)->read(0, segment);

    std::size_t place = segment.size();
    for (ByteReader changes(bytes_of(input)); changes.rest().size() >= 3;) {
        place = changes.read<std::uint16_t>() % segment.size();
        segment[place] ^= changes.read<std::byte>();
    }
    for (std::size_t index = 0; manner == 1 && index < stored_frames; ++index) {
        mend_checksums(MutableBytes(segment).first(starts[index + 1]).subspan(starts[index]));
    }
    disk.create(name)->append(Bytes(segment).first(manner == 2 ? place : segment.size()));

    storage::Store reopened(disk, store_limits, store_salt, [](storage::Request&) {});
    storage::Request request{0, stored_for, storage::request::Read{1, 0}};
    reopened.take(request);
    require(reopened.serve_reads());
    check_page(*std::get<storage::request::Read>(request.body).page, manner == 1);
    return true;
}

} // namespace trunkline::fuzz
