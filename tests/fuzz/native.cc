// Input: a digit of choices, and then the records that a client sends after its hello. With rings,
// the client can end by adding its first eight bytes to a cursor.

#include "protocols/native/worker/session.hh"
#include "tests/fuzz/harness.hh"
#include "tests/fuzz/worker.hh"

#include <fcntl.h>

namespace trunkline::fuzz {
namespace {

using Way = wire::RingFile::Way;

struct NativeOutcome {
    bool was_faultless;
    std::string bodies;
};

NativeOutcome publish_natively(const std::vector<std::string_view>& pieces, unsigned choices) {
    enum Choice : std::uint8_t { uses_rings = 1, forges_written = 2, forges_read = 4 };
    Worker worker;
    worker.on_control_record = [](std::string_view record) {
        const auto header = ByteReader(bytes_of(record)).read<wire::RecordHeader>();
        require(record.size() == sizeof header + header.body_bytes);
        const Bytes body = bytes_of(record).subspan(sizeof header);
        require(body.size() <= wire::control_record_bytes_max);
    };
    std::optional<wire::RingFile> own;
    std::optional<wire::RingFile> shared;
    if ((choices & uses_rings) != 0) {
        own.emplace(wire::RingFile::create(128 * kib));
        shared.emplace(Descriptor(::fcntl(own->fd(), F_DUPFD_CLOEXEC, 0)), own->ring_bytes());
    }
    Visitor visitor(worker);
    gateway::native::Session connection(visitor.setup(), std::move(shared));
    worker.pipeline().adopt(connection);
    if (own) {
        const Mapping ring = own->map(Way::to_gateway);
        wire::RingWriter writer(own->cursors(Way::to_gateway), own->ring_bytes());
        for (const std::string_view piece : pieces) {
            Bytes rest = bytes_of(piece);
            writer.advance(move_bytes(rest, {ring.data() + writer.offset(), writer.room()}));
            writer.publish();
            visitor.send("!");
        }
        const auto forged = load<std::uint64_t>(ring.data());
        own->cursors(Way::to_gateway).written += (choices & forges_written) != 0 ? forged : 0;
        own->cursors(Way::to_client).read += (choices & forges_read) != 0 ? forged : 0;
    }
    const bool was_faultless =
        visitor.converse(connection, own ? std::vector<std::string_view>{"!"} : pieces);
    require(worker.were_properties_valid);
    return {was_faultless, worker.bodies};
}

} // namespace

bool native(std::string_view input) {
    const unsigned choices = take_digit(input, 8);
    const NativeOutcome outcome = publish_natively(cut_in_three(input), choices);
    if (choices == 0) {
        require(publish_natively({input}, choices).bodies == outcome.bodies);
    }
    return outcome.was_faultless && !outcome.bodies.empty();
}

} // namespace trunkline::fuzz
