#include "dataplane/forward/spare_sender.hh"

#include "dataplane/forward/outbound_flow.hh"

namespace trunkline::dataplane {

SpareSender::SpareSender(FlowGroup& group, FlowSender& sender, std::size_t path)
    : Job(group.context.scheduler), group_(group), sender_(sender), path_(path) {}

void SpareSender::follow(const Destination& destination) {
    const std::uint16_t shard = group_.label.shard;
    const Spare* spare =
        path_ <= destination.spares.size() ? &destination.spares[path_ - 1] : nullptr;
    const Hop* hop =
        spare != nullptr ? group_.context.table->find_hop(spare->path.front()) : nullptr;
    if (hop != nullptr && (hop_ == nullptr || hop->lane_for(shard) != hop_->lane_for(shard) ||
                           spare->path != spare_->path)) {
        sender_.on_path_change(group_.shape_of(spare->path, spare->round_trip), path_);
    }
    spare_ = spare;
    hop_ = hop;
    traffic_ = &(*destination.traffic)[shard];
    stop_waiting();
}

void SpareSender::run() {
    while (const auto departure =
               has_path() ? sender_.peek(group_.context.now, path_) : std::nullopt) {
        if (!group_.lane_scheduler.has_room(hop_->lane_for(group_.label.shard), group_.label,
                                            *this) ||
            !send(*departure)) {
            return;
        }
    }
    stop_waiting();
}

bool SpareSender::send(const FlowSender::Departure& departure) {
    const wire::Leg leg = leg_along(
        spare_->path, group_.encode({departure.fields, std::as_bytes(std::span(spare_->way_back)),
                                     departure.losses}));
    if (!group_.send(hop_->lane_for(group_.label.shard), departure, {&leg, 1})) {
        return false;
    }
    sender_.commit(departure, group_.context.now);
    if (departure.kind == wire::BundleKind::data) {
        traffic_->copies_sent.add();
        traffic_->copy_bytes.add(departure.payload.bytes.size());
    }
    return true;
}

} // namespace trunkline::dataplane
