#include "wire/bundle.hh"

#include "wire/topic.hh"

#include <cassert>
#include <utility>

namespace trunkline::wire {

std::optional<Leg> BundleView::read_leg(ByteReader& reader) {
    const auto header = reader.read<LegHeader>();
    if (header.leg_bytes < sizeof header || header.waypoint_count > waypoints_max) {
        return std::nullopt;
    }
    ByteReader body(reader.take(header.leg_bytes - sizeof header));
    const Leg leg{header.destination, body.take(header.fields_bytes),
                  body.take(header.waypoint_count * sizeof(RunId)), header.flags};
    return reader.ok() && body.ok() ? std::optional(leg) : std::nullopt;
}

std::optional<BundleView> BundleView::parse(Bytes bytes) {
    const auto header = ByteReader(bytes).read<BundleHeader>();
    if (header.legs_offset < sizeof header || header.legs_offset > bytes.size() ||
        header.shard >= shards_max) {
        return std::nullopt;
    }
    const Bytes legs = bytes.subspan(header.legs_offset);
    ByteReader reader(legs);
    for (unsigned i = 0; i < header.leg_count; ++i) {
        if (!read_leg(reader)) {
            return std::nullopt;
        }
    }
    const Bytes trail = reader.take(header.trail_count * sizeof(RunId));
    return reader.ok() ? std::optional(BundleView(header, legs, trail)) : std::nullopt;
}

std::optional<DataLeg> DataLeg::parse(Leg leg) {
    DataLeg data;
    if (const std::size_t offset = leg.read<DataFields>().losses_offset;
        offset != 0 && offset <= leg.fields.size()) {
        const Bytes losses = std::exchange(leg.fields, leg.fields.first(offset)).subspan(offset);
        data.losses = losses.first(losses.size() / sizeof(Loss) * sizeof(Loss));
    }
    data.fields = leg.read<DataFields>();
    ByteReader reader(leg.fields);
    reader.take(data.fields.relays_offset);
    data.way_back = reader.take(data.fields.relay_count * sizeof(RunId));
    return reader.ok() && data.fields.path < paths_max && data.fields.relay_count <= waypoints_max
               ? std::optional(data)
               : std::nullopt;
}

void DataLeg::write(std::byte* to) const {
    DataFields placed = fields;
    placed.relay_count = static_cast<std::uint8_t>(way_back.size() / sizeof(RunId));
    placed.relays_offset = way_back.empty() ? 0 : sizeof fields;
    placed.losses_offset =
        losses.empty() ? 0 : static_cast<std::uint16_t>(sizeof fields + way_back.size());
    store(store(store(to, placed), way_back), losses);
}

std::size_t header_bytes_for(const Envelope& envelope, std::span<const Leg> legs) {
    std::size_t total = sizeof(BundleHeader) + envelope.trail.size();
    for (const Leg& leg : legs) {
        total += leg.size();
    }
    return total;
}

void write_header(MutableBytes to, const Envelope& envelope, std::span<const Leg> legs,
                  std::size_t payload_bytes) {
    assert(to.size() == header_bytes_for(envelope, legs) && to.size() <= UINT16_MAX);
    const BundleHeader header{
        .prefix = {static_cast<std::uint32_t>(payload_bytes), static_cast<std::uint16_t>(to.size()),
                   envelope.kind, envelope.flags},
        .source = envelope.source,
        .tenant = envelope.label.tenant,
        .shard = envelope.label.shard,
        .tier = envelope.label.tier,
        .ttl = envelope.ttl,
        .legs_offset = sizeof(BundleHeader),
        .leg_count = static_cast<std::uint8_t>(legs.size()),
        .trail_count = static_cast<std::uint8_t>(envelope.trail.size() / sizeof(RunId)),
    };
    std::byte* next = store(to.data(), header);
    for (const Leg& leg : legs) {
        const LegHeader leg_header{
            .destination = leg.destination,
            .leg_bytes = static_cast<std::uint16_t>(leg.size()),
            .fields_bytes = static_cast<std::uint16_t>(leg.fields.size()),
            .waypoint_count = static_cast<std::uint8_t>(leg.waypoints.size() / sizeof(RunId)),
            .flags = leg.flags,
        };
        next = store(store(store(next, leg_header), leg.fields), leg.waypoints);
    }
    store(next, envelope.trail);
}

} // namespace trunkline::wire
