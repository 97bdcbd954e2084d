#include "dataplane/forward/lane_scheduler.hh"

namespace trunkline::dataplane {

LaneScheduler::Share* LaneScheduler::LaneState::ahead_of(wire::FlowLabel label) {
    Share& own = shares[label.tenant];
    for (auto& [tenant, share] : shares) {
        if (share.is_waiting() && std::max(share.turn, clock) < own.turn) {
            return &share;
        }
    }
    const Line& line = own.line(label.tier);
    const Line& other = &line == &own.bulk ? own.telemetry : own.bulk;
    return !other.waiting.empty() && std::max(other.turn, own.clock) < line.turn ? &own : nullptr;
}

bool LaneScheduler::has_room(LaneRef lane, wire::FlowLabel label) {
    LaneState& state = state_of(lane);
    return state.has_room(context_.settings.prefetch_bundles) && state.ahead_of(label) == nullptr;
}

bool LaneScheduler::has_room(LaneRef lane, wire::FlowLabel label, Job& job) {
    LaneState& state = state_of(lane);
    if (state.has_room(context_.settings.prefetch_bundles)) {
        Share* ahead = state.ahead_of(label);
        if (ahead == nullptr) {
            job.stop_waiting();
            return true;
        }
        // They may leave the room unused, so this job looks again after them.
        ahead->telemetry.waiting.wake_all();
        ahead->bulk.waiting.wake_all();
        job.yield();
    }
    state.shares[label.tenant].line(label.tier).waiting.add(job);
    return false;
}

bool LaneScheduler::is_underserved(LaneRef lane, wire::FlowLabel label) {
    const auto is_clearly_less = [](std::size_t own, std::size_t other) {
        return own + own / 32 < other;
    };
    LaneState& state = state_of(lane);
    const Share& own = state.shares[label.tenant];
    const std::size_t telemetry = own.telemetry.recent_bytes;
    const std::size_t bulk = own.bulk.recent_bytes * telemetry_per_bulk;
    return (label.tier == wire::Tier::telemetry ? is_clearly_less(telemetry, bulk)
                                                : is_clearly_less(bulk, telemetry)) ||
           std::ranges::any_of(state.shares, [&](const auto& entry) {
               return is_clearly_less(own.recent_bytes(), entry.second.recent_bytes());
           });
}

wire::Bundle LaneScheduler::wrap(const wire::Envelope& envelope, std::span<const wire::Leg> legs,
                                 Slice payload) {
    const std::size_t header_bytes = wire::header_bytes_for(envelope, legs);
    BufferRef header =
        header_bytes <= UINT16_MAX ? context_.memory.headers.allocate(header_bytes) : nullptr;
    if (header) {
        wire::write_header(header->extend(header_bytes), envelope, legs, payload.bytes.size());
    }
    return {std::move(header), std::move(payload)};
}

void LaneScheduler::send(LaneRef lane, wire::FlowLabel label, wire::Bundle bundle) {
    LaneState& state = state_of(lane);
    Share& share = state.shares[label.tenant];
    Line& line = share.line(label.tier);
    const bool is_telemetry = &line == &share.telemetry;
    const std::size_t bytes = bundle.header->size + bundle.payload.bytes.size();
    state.clock = std::max(state.clock, share.turn);
    share.turn = state.clock + bytes;
    share.clock = std::max(share.clock, line.turn);
    line.recent_bytes += bytes;
    line.turn = share.clock + bytes * (is_telemetry ? 1 : telemetry_per_bulk);

    assert(state.has_room(context_.settings.prefetch_bundles)); // has_room() came first.
    ++state.committed;
    state.largest_bytes = std::max(bytes, state.largest_bytes - state.largest_bytes / 8);
    context_.mailbox.post(lane.worker,
                          message::Transmit{lane.id, std::move(bundle), false, is_telemetry});
}

void LaneScheduler::send_urgently(LaneRef lane, wire::Bundle bundle) {
    if (!bundle.header || context_.mailbox.is_congested(lane.worker)) {
        context_.counters.bundle_drops[BundleDrop::queue_full].add();
    } else {
        context_.mailbox.post(lane.worker, message::Transmit{lane.id, std::move(bundle), true});
    }
}

void LaneScheduler::on_transmitted(const message::Transmitted& transmitted) {
    if (const auto found = lanes_.find(transmitted.lane); found != lanes_.end()) {
        LaneState& state = found->second;
        state.committed -= state.committed > 0 ? 1 : 0;
        state.bytes_max = transmitted.waiting_bytes_max;
        for (auto& [tenant, share] : state.shares) {
            share.telemetry.waiting.wake_all();
            share.bulk.waiting.wake_all();
        }
    }
}

// The answers of a lane that has closed never come. One that was only silent may come back, and
// then answers for bundles that we no longer count.
void LaneScheduler::on_new_table() {
    for (auto& [id, state] : lanes_) {
        state.is_in_table = false;
    }
    for (const Hop& hop : context_.table->hops) {
        for (const LaneRef lane : hop.lanes) {
            state_of(lane).is_in_table = true;
        }
    }
    std::erase_if(lanes_, [](const auto& entry) { return !entry.second.is_in_table; });
}

void LaneScheduler::on_tick() {
    for (auto& [id, state] : lanes_) {
        for (auto& [tenant, share] : state.shares) {
            for (Line* line : {&share.telemetry, &share.bulk}) {
                line->recent_bytes = line->recent_bytes * 31 / 32;
            }
        }
        std::erase_if(state.shares, [](const auto& entry) {
            return !entry.second.is_waiting() && entry.second.recent_bytes() == 0;
        });
    }
}

} // namespace trunkline::dataplane
