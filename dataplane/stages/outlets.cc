#include "dataplane/stages/outlets.hh"

namespace trunkline::dataplane {

bool Outlets::has_room(LaneRef lane, Job& job) {
    if (has_room(lane)) {
        job.stop_waiting();
        return true;
    }
    outlets_[lane.id].waiting.add(job);
    return false;
}

wire::Bundle Outlets::wrap(const wire::Envelope& envelope, std::span<const wire::Leg> legs,
                           wire::Slice payload) {
    const std::size_t header_bytes = wire::header_bytes_for(envelope, legs);
    wire::BufferRef header =
        header_bytes <= UINT16_MAX ? context_.memory.headers.allocate(header_bytes) : nullptr;
    if (header) {
        wire::write_header(header->extend(header_bytes), envelope, legs, payload.bytes.size());
    }
    return {std::move(header), std::move(payload)};
}

void Outlets::send(LaneRef lane, wire::Bundle bundle) {
    ++outlets_[lane.id].committed;
    context_.mail.post(lane.worker, message::Transmit{lane.id, std::move(bundle)});
}

void Outlets::send_urgently(LaneRef lane, wire::Bundle bundle) {
    if (!bundle.header || context_.mail.is_congested(lane.worker)) {
        context_.counters.bundle_drops[BundleDrop::queue_full].add();
    } else {
        context_.mail.post(lane.worker, message::Transmit{lane.id, std::move(bundle), true});
    }
}

void Outlets::on_transmitted(const message::Transmitted& transmitted) {
    if (const auto found = outlets_.find(transmitted.lane); found != outlets_.end()) {
        found->second.committed -= found->second.committed > 0 ? 1 : 0;
        found->second.waiting.wake_all();
    }
}

// The answers of a lane that has closed never come. One that was only silent may come back, and
// then answers for bundles that we no longer count.
void Outlets::on_new_table() {
    for (auto& [id, outlet] : outlets_) {
        outlet.is_in_table = false;
    }
    for (const Hop& hop : context_.table->hops) {
        for (const LaneRef lane : hop.lanes) {
            outlets_[lane.id].is_in_table = true;
        }
    }
    std::erase_if(outlets_, [](const auto& entry) { return !entry.second.is_in_table; });
}

} // namespace trunkline::dataplane
