#include "dataplane/queue/exchange.hh"

namespace trunkline::dataplane {
namespace {

constexpr Duration idle_flows_lifetime = std::chrono::seconds(10);

} // namespace

void Exchange::hand_out(Context& context, const message::Dealings& dealings) {
    const Settings& settings = context.settings;
    std::uint64_t workers = dealings.batch.buffer ? 0 : UINT64_MAX;
    if (dealings.batch.buffer) {
        dealings.batch.for_each_frame([&](const wire::Frame& frame, Stretch) {
            const std::optional<wire::Deal> deal = wire::Deal::of(frame);
            const std::optional<wire::Note> note = wire::Note::of(frame);
            if (note && note->kind == wire::Note::Kind::poll) {
                workers = UINT64_MAX;
            } else if (note && note->is_for_owner()) {
                workers |= std::uint64_t{1} << settings.owner_of_queue(note->tickets.route);
            } else if (deal || note) {
                workers |= std::uint64_t{1}
                           << (deal ? deal->consumer : note->consumer).worker % settings.workers;
            } else {
                context.counters.bundle_drops[BundleDrop::malformed].add();
            }
        });
    }
    for (unsigned worker = 0; worker < settings.workers; ++worker) {
        if ((workers >> worker & 1U) != 0) {
            context.mailbox.post(worker, message::Dealings(dealings));
        }
    }
}

bool Exchange::is_routed(wire::RunId run) const {
    const Destination* const destination = context_.table->find(run);
    return run == context_.settings.run ||
           (destination != nullptr && destination->reach == Reach::routed);
}

bool Exchange::is_away(wire::RunId run) const {
    const Destination* const destination = context_.table->find(run);
    return run != context_.settings.run &&
           (destination == nullptr || destination->reach >= Reach::unreachable);
}

void Exchange::send(TenantId tenant, wire::RunId to, const wire::Note& note,
                    std::string_view cause) {
    if (to == context_.settings.run || context_.table->find(to) != nullptr) {
        flows_of(tenant).send(to, note, cause.substr(0, wire::Note::cause_bytes_max));
    }
}

bool Exchange::deal(TenantId tenant, wire::RunId to, const FrameCopy& frame, bool is_urgent,
                    Job& job) {
    return flows_of(tenant).deal(to, frame, is_urgent, job);
}

void Exchange::on_ack(TenantId tenant, wire::RunId from, const wire::AckFields& ack) {
    if (const auto found = tenants_.find(tenant); found != tenants_.end()) {
        found->second.on_ack(from, ack);
    } else {
        context_.counters.bundle_drops[BundleDrop::unknown_flow].add();
    }
}

void Exchange::on_new_table() {
    for (auto& [tenant, flows] : tenants_) {
        flows.on_new_table();
    }
}

void Exchange::on_tick() {
    for (auto next = tenants_.begin(); next != tenants_.end();) {
        next = next->second.on_tick() ? tenants_.erase(next) : std::next(next);
    }
}

bool Exchange::holds_frames_for(wire::RunId run) const {
    return std::ranges::any_of(
        tenants_, [run](const auto& entry) { return entry.second.holds_frames_for(run); });
}

bool Exchange::holds_frames() const {
    return std::ranges::any_of(context_.table->destinations, [this](const Destination& other) {
        return other.reach == Reach::routed && holds_frames_for(other.run);
    });
}

Exchange::Flows::Flows(Exchange& exchange, TenantId tenant)
    : Job(exchange.context_.scheduler), exchange_(exchange), context_(exchange.context_),
      group_(context_, exchange.lane_scheduler_, *this,
             {tenant, static_cast<std::uint16_t>(context_.worker), wire::Tier::queue}),
      outboxes_(context_.memory.nodes()), used_at_(context_.now) {}

Exchange::Flows::Outbox& Exchange::Flows::outbox_for(wire::RunId run) {
    used_at_ = context_.last_frames_at = context_.now;
    wake();
    return outboxes_.try_emplace(run, context_.memory.nodes()).first->second;
}

OutboundFlow* Exchange::Flows::flow_to(wire::RunId run) {
    const Destination* const destination = context_.table->find(run);
    return destination != nullptr
               ? &group_.flows.try_emplace(run, group_, *destination).first->second
               : nullptr;
}

void Exchange::Flows::send(wire::RunId to, const wire::Note& note, std::string_view cause) {
    auto& notes = outbox_for(to).notes;
    wire::Note* const last =
        notes.empty() || notes.back().second != cause ? nullptr : &notes.back().first;
    const bool is_joined = note.kind == wire::Note::Kind::settle && last != nullptr &&
                           last->kind == note.kind && last->session == note.session &&
                           last->tickets.extend(note.tickets);
    if (!is_joined) {
        notes.emplace_back(note, cause);
    }
}

bool Exchange::Flows::deal(wire::RunId to, const FrameCopy& frame, bool is_urgent, Job& job) {
    Outbox& outbox = outbox_for(to);
    const OutboundFlow* const flow = flow_to(to);
    const bool is_taken = (flow == nullptr || flow->takes_at_once()) && write_notes(outbox) &&
                          outbox.frames.add(frame, group_.account->published, is_urgent);
    if (!is_taken) {
        waiting_.add(job);
    }
    return is_taken;
}

// They free memory, so they do not ask for it.
bool Exchange::Flows::write_notes(Outbox& outbox) const {
    const wire::FrameFields fields{.topic = wire::Note::topic};
    for (; !outbox.notes.empty(); outbox.notes.pop_front()) {
        const auto& [note, cause] = outbox.notes.front();
        const std::size_t body_bytes = sizeof note + cause.size();
        const MutableBytes room =
            outbox.frames.extend(fields.head_bytes() + body_bytes, group_.account->published, true);
        if (room.empty()) {
            return false;
        }
        store(fields.write_head(room.data(), body_bytes), note);
        std::ranges::copy(bytes_of(cause), room.last(cause.size()).begin());
    }
    return true;
}

// Notes wait for a route, so that what is settled during an outage still counts.
void Exchange::Flows::pass_on(wire::RunId run, Outbox& outbox) {
    if (exchange_.is_routed(run)) {
        write_notes(outbox);
    }
    for (auto& batches = outbox.frames.batches(); !batches.empty();) {
        const Batch batch = std::move(batches.front());
        batches.pop_front();
        if (run == context_.settings.run) {
            hand_out(context_, {group_.label.tenant, run, batch});
        } else if (OutboundFlow* const flow = flow_to(run)) {
            flow->push(batch, {.sealed_at = context_.now, .chosen_for = run});
        }
    }
}

void Exchange::Flows::run() {
    for (auto& [run, outbox] : outboxes_) {
        pass_on(run, outbox);
    }
}

void Exchange::Flows::on_ack(wire::RunId from, const wire::AckFields& ack) {
    const auto found = group_.flows.find(from);
    if (found == group_.flows.end() ||
        found->second.sender.on_ack(ack, context_.now) == FlowSender::Verdict::implausible) {
        context_.counters.bundle_drops[BundleDrop::unknown_flow].add();
        return;
    }
    found->second.settle(ack);
    found->second.wake();
    waiting_.release_all();
}

// The other side learns of it as a gap.
void Exchange::Flows::recall_from_absent() {
    for (auto& [run, flow] : group_.flows) {
        if (flow.reach() >= Reach::unreachable && flow.has_sent()) {
            flow.recall(true);
            context_.mailbox.post(context_.worker, message::Dealings{group_.label.tenant, run, {}});
        }
    }
}

void Exchange::Flows::on_new_table() {
    const auto has_ended = [this](const auto& entry) {
        return entry.first != context_.settings.run && context_.table->find(entry.first) == nullptr;
    };
    std::erase_if(group_.flows, has_ended);
    std::erase_if(outboxes_, has_ended);
    for (auto& [run, flow] : group_.flows) {
        flow.follow(*context_.table->find(run));
    }
    wake();
}

bool Exchange::Flows::on_tick() {
    recall_from_absent();
    for (auto& [run, flow] : group_.flows) {
        if (!flow.is_empty() || flow.sender.has_untold_losses()) {
            flow.wake();
        }
    }
    waiting_.release_all();
    if (std::ranges::any_of(outboxes_,
                            [](const auto& entry) { return !entry.second.is_empty(); })) {
        wake();
        return false;
    }
    return context_.now - used_at_ > idle_flows_lifetime &&
           std::ranges::count_if(group_.flows, [](auto& entry) { return entry.second.finish(); }) ==
               std::ssize(group_.flows);
}

bool Exchange::Flows::holds_frames_for(wire::RunId run) const {
    const auto outbox = outboxes_.find(run);
    const auto flow = group_.flows.find(run);
    return (outbox != outboxes_.end() && !outbox->second.is_empty()) ||
           (flow != group_.flows.end() && flow->second.has_sent());
}

} // namespace trunkline::dataplane
