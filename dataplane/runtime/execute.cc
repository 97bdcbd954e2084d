// A worker's side of dataplane/commands.hh.

#include "base/overloaded.hh"
#include "dataplane/runtime/pipeline.hh"

namespace trunkline::dataplane {
namespace {

/// Null if memory is short.
BufferRef chain_of(std::string_view text, BufferPool& pool) {
    BufferRef chain = pool.allocate_chain(text.size(), wire::payload_bytes_max);
    Bytes rest = bytes_of(text);
    for (Buffer* part = chain.get(); part != nullptr; part = part->next.get()) {
        move_bytes(rest, {part->data, part->size});
    }
    return chain;
}

} // namespace

void Pipeline::execute(Command& command) {
    using namespace command;
    std::visit(Overloaded{
                   [](Barrier) {},
                   [&](Install& given) { install(given.table); },
                   [&](SetLimits& limits) {
                       context_.settings.take_limits(limits.settings);
                       subscriptions_.take_room(limits.room);
                       inbound_flows_.on_new_limits();
                   },
                   [&](Adopt& given) { adopt(*given.task); },
                   [&](ToTask& given) { execute(*given.task, given.body); },
                   [](Release& release) { intrusive_ptr_release(release.buffer); },
                   [&](Echo& given) { echo(given.lane, given.request); },
                   [&](Confirm& given) {
                       subscriptions_.confirm(given.subscription, given.unconfirmed_gateways);
                   },
                   [&](Refuse& given) { subscriptions_.refuse(given.subscription, given.reason); },
                   [&](Start& start) { subscriptions_.start(start); },
                   [&](FindArrivals& find) { inbound_flows_.find_arrivals(find); },
                   [&](Attach& attach) { subscriptions_.attach(attach); },
                   [&](Resume& resume) {
                       if (context_.settings.owner_of(resume.label.shard) == context_.worker) {
                           origin_of(resume.label).on_resume(resume);
                       }
                   },
                   [&](ResumeQueue& resume) { resume_queue(resume); },
                   [&](ClearQueue& clear) { queues_.clear(clear); },
                   [&](ListQueues& list) { queues_.list(list.queues); },
                   [&](NoteTemporaries& changes) {
                       context_.temporaries.apply(changes);
                       subscriptions_.review_temporaries(changes);
                   },
                   [&](Announce& announce) {
                       subscriptions_.announce(announce);
                       DurableInbox::announce(context_, announce);
                   },
                   [&](OfferAdvert& given) {
                       subscriptions_.offer_advert(given.frame, given.only_tenant);
                   },
                   [&](ListBacklogs& list) { subscriptions_.list_backlogs(list.backlogs); },
                   [&](ListUnwanted& list) { context_.unwanted.list(list); },
                   [&](FindFrames& find) { find.are_held = holds_frames_for(find.destination); },
                   [&](CheckDrained& check) { check_drained(check); },
               },
               command);
}

void Pipeline::execute(Task& task, const command::ToTask::Body& body) {
    using namespace command;
    std::visit(Overloaded{
                   [&](const Close& close) { task.close(close.reason); },
                   [&](Drain) { task.drain(); },
                   [&](const SendControlRecord& record) {
                       task.send_control_record(chain_of(record.bytes, context_.memory.published));
                   },
                   [&](const Custom& custom) { task.on_command(custom.command); },
               },
               body);
}

void Pipeline::resume_queue(const command::ResumeQueue& resume) {
    const Settings& settings = context_.settings;
    if (resume.kind == storage::HolderKind::journal) {
        if (settings.owner_of(resume.shard) == context_.worker) {
            journal_.resume(resume);
        }
    } else if (settings.owner_of_queue(wire::route_of(resume.name)) == context_.worker) {
        queues_.resume(resume);
    }
}

void Pipeline::check_drained(command::CheckDrained& check) {
    for (auto& [label, origin] : origins_) {
        origin.on_drain();
    }
    check.are_arriving = check.asks_for_arrivals && !catch_up();
    check.are_recent = !is_idle();
    check.are_unread = subscriptions_.is_any_behind();
    check.are_held = queues_.on_drain() || holds_frames() || exchange_.holds_frames();
    for (const Destination& destination : table_->destinations) {
        if (check.held_for.size() < check.held_for.capacity() &&
            holds_frames_for(destination.run)) {
            check.held_for.push_back(destination.run);
        }
    }
}

bool Pipeline::catch_up() {
    if (checkpoint_ == Checkpoint::nothing) {
        inbound_flows_.set_checkpoint();
        checkpoint_ = Checkpoint::inbound_flows;
    }
    if (checkpoint_ == Checkpoint::inbound_flows && inbound_flows_.has_passed_checkpoint()) {
        fanout_.set_checkpoint();
        checkpoint_ = Checkpoint::fanout;
    }
    return checkpoint_ == Checkpoint::fanout && fanout_.has_passed_checkpoint();
}

} // namespace trunkline::dataplane
