#include "dataplane/stages/outlets.hh"

namespace trunkline::dataplane {

bool Outlets::has_room(LaneRef lane, Job& job) {
    Outlet& outlet = outlets_[lane.id];
    if (outlet.committed < context_.settings.prefetch_bundles) {
        job.stop_waiting();
        return true;
    }
    outlet.waiting.add(job);
    return false;
}

bool Outlets::send(LaneRef lane, const wire::Envelope& envelope, std::span<const wire::Leg> legs,
                   wire::Slice payload) {
    const bool is_urgent = envelope.kind == wire::BundleKind::ack;
    const std::size_t header_bytes = wire::header_bytes_for(legs);
    wire::BufferRef header = context_.memory.headers.allocate(header_bytes);
    if (!header || (is_urgent && context_.mail.is_congested(lane.worker))) {
        return false;
    }
    wire::write_header(header->extend(header_bytes), envelope, legs, payload.bytes.size());
    if (!is_urgent) {
        ++outlets_[lane.id].committed;
    }
    context_.mail.post(
        lane.worker,
        message::Transmit{lane.id, {std::move(header), std::move(payload)}, is_urgent});
    return true;
}

void Outlets::on_transmitted(const message::Transmitted& transmitted) {
    if (const auto found = outlets_.find(transmitted.lane); found != outlets_.end()) {
        --found->second.committed;
        found->second.waiting.wake_all();
    }
}

// A lane that has left the table never comes back, and its answers never come.
void Outlets::on_new_table() {
    for (auto& [id, outlet] : outlets_) {
        outlet.is_in_table = false;
    }
    for (const Destination& destination : context_.table->destinations) {
        for (const LaneRef lane : destination.lanes) {
            outlets_[lane.id].is_in_table = true;
        }
    }
    std::erase_if(outlets_, [](const auto& entry) { return !entry.second.is_in_table; });
}

} // namespace trunkline::dataplane
