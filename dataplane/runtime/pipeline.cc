#include "dataplane/runtime/pipeline.hh"

#include "base/overloaded.hh"
#include "dataplane/forward/lane.hh"
#include "dataplane/forward/trail.hh"

namespace trunkline::dataplane {
namespace {

/// A tick can give memory back to the kernel, which takes some microseconds.
constexpr int timers_per_tick_max = 512;

} // namespace

Pipeline::Pipeline(const Settings& settings, unsigned worker, WorkerQueues& worker_queues,
                   NoticeSink& notices)
    : context_(settings, worker, worker_queues, *this, notices), ingress_(context_),
      lane_scheduler_(context_), fanout_(context_), origins_(context_.memory.nodes()),
      inbound_flows_(context_, fanout_, lane_scheduler_), relay_(context_, lane_scheduler_),
      subscriptions_(context_, exchange_), lanes_(context_.memory.nodes()) {
    auto table = std::make_shared<ForwardingTable>();
    table->is_joining = true;
    table->by_worker.assign(settings.workers, std::make_shared<InterestSet>());
    table_ = std::move(table);
    context_.table = table_.get();
}

std::size_t Pipeline::poll(Time now) {
    context_.now = now;
    std::size_t work = context_.mailbox.receive() + context_.store.receive();
    context_.pollers.poll(now);
    work += context_.scheduler.run(now);
    // Timers come last, so that after a long pause what has arrived is read before it is missed.
    if (now >= next_tick()) {
        last_tick_ = now;
        tick();
    }
    return work;
}

void Pipeline::tick() {
    context_.counters.last_tick_ns.set(context_.now.time_since_epoch() /
                                       std::chrono::nanoseconds(1));
    context_.memory.on_tick();
    context_.accounts.on_tick(context_.worker, context_.mailbox);
    context_.counters.tenants.set(context_.accounts.size());
    ingress_.on_tick();
    lane_scheduler_.on_tick();
    relay_.on_tick();
    for (auto next = origins_.begin(); next != origins_.end();) {
        next->second.on_tick();
        next = next->second.is_over() ? origins_.erase(next) : std::next(next);
    }
    inbound_flows_.on_tick();
    exchange_.on_tick();
    queues_.on_tick();
    journal_.on_tick();
    subscriptions_.on_tick();
    for (Task& task : ticking_) {
        tick(task);
    }
    for (int count = 0; count < timers_per_tick_max && !timers_.empty() &&
                        timers_.begin()->ticks_at_ <= context_.now;
         ++count) {
        Task& task = *timers_.begin();
        task.timer_.unlink();
        task.ticks_at_ = never;
        tick(task);
        plan_tick(task);
    }
}

void Pipeline::tick(Task& task) {
    if (task.state_ == Task::State::open) {
        context_.counters.task_ticks.add();
        task.tick();
    }
}

// A timer is only ever moved forward. One that rings early costs a tick, once.
void Pipeline::plan_tick(Task& task) {
    if (task.state_ != Task::State::open || task.ticking_.is_linked()) {
        return;
    }
    if (const std::optional<Time> due = task.tick_due(); !due) {
        ticking_.push_back(task);
    } else if (const Time at = std::max(*due, context_.now + Duration(1)); at < task.ticks_at_) {
        task.timer_.unlink();
        task.ticks_at_ = at;
        timers_.insert(task);
    }
}

void Pipeline::install(std::shared_ptr<const ForwardingTable>& table) {
    table_.swap(table);
    context_.table = table_.get();
    context_.topics.on_new_table(*table_, context_.settings.run);
    lane_scheduler_.on_new_table();
    for (auto& [label, origin] : origins_) {
        origin.on_new_table();
    }
    inbound_flows_.on_new_table();
    relay_.on_new_table();
    exchange_.on_new_table();
    queues_.on_new_table();
}

void Pipeline::adopt(Task& task) {
    task.start();
    task.wake();
}

void Pipeline::add_lane(Lane& lane) {
    lanes_.emplace(lane.id(), &lane);
}

void Pipeline::remove_lane(Lane& lane) {
    lanes_.erase(lane.id());
}

void Pipeline::echo(TaskId lane, EchoRequest request) {
    if (const auto found = lanes_.find(lane); found != lanes_.end()) {
        found->second->echo(request);
    }
}

bool Pipeline::holds_unstored_frames() const {
    return ingress_.holds_frames() || intake_.holds_frames() || journal_.holds_frames() ||
           std::ranges::any_of(
               origins_, [](const auto& entry) { return entry.second.holds_unstored_frames(); });
}

bool Pipeline::holds_frames() const {
    return holds_unstored_frames() || std::ranges::any_of(origins_, [](const auto& entry) {
               return entry.second.holds_frames();
           });
}

bool Pipeline::holds_frames_for(wire::RunId destination) const {
    return exchange_.holds_frames_for(destination) ||
           std::ranges::any_of(origins_, [destination](const auto& entry) {
               return entry.second.holds_frames_for(destination);
           });
}

void Pipeline::handle(unsigned from, Message&& message) {
    using namespace message;
    const auto is_queued = [](const auto& request) {
        return request.label.tier == wire::Tier::queue;
    };
    std::visit(Overloaded{
                   [](Returned& returned) { intrusive_ptr_release(returned.buffer); },
                   [&](Publish& publish) {
                       is_queued(publish)
                           ? intake_.on_publish(from, std::move(publish))
                           : origin_of(publish.label).on_publish(from, std::move(publish));
                   },
                   [&](PassHolds& pass) {
                       is_queued(pass) ? intake_.on_pass_holds(pass)
                                       : origin_of(pass.label).on_pass_holds(pass.publisher);
                   },
                   [&](Leave& leave) {
                       is_queued(leave) ? intake_.on_leave(from, leave)
                                        : origin_of(leave.label).on_leave(leave.publisher);
                   },
                   [&](Dealings& dealings) { take_dealings(dealings); },
                   [&](Missed& missed) { origin_of(missed.label).on_missed(missed.topic.view()); },
                   [&](Held& held) { ingress_.on_held(held); },
                   [&](Dispatched& dispatched) { ingress_.on_dispatched(dispatched); },
                   [&](Flush& flush) {
                       is_queued(flush) ? intake_.on_flush(from, flush)
                                        : origin_of(flush.label).on_flush(from, flush);
                   },
                   [&](Flushed& flushed) { ingress_.on_flushed(flushed); },
                   [&](Deliver& deliver) { subscriptions_.on_deliver(from, std::move(deliver)); },
                   [&](Delivered& delivered) { fanout_.on_delivered(from, delivered); },
                   [&](Transmit& request) { transmit(from, std::move(request)); },
                   [&](Transmitted& transmitted) { lane_scheduler_.on_transmitted(transmitted); },
                   [&](Arrived& arrived) { route(std::move(arrived.bundle)); },
                   [&](Pressed& pressed) { context_.accounts.on_pressure(from, pressed); },
               },
               message);
}

void Pipeline::take_dealings(const message::Dealings& dealings) {
    const TenantId tenant = dealings.tenant;
    if (!dealings.batch.buffer) {
        queues_.on_break(tenant, dealings.from);
        return subscriptions_.on_break(tenant, dealings.from);
    }
    dealings.batch.for_each_frame([&](const wire::Frame& frame, Stretch one) {
        const std::optional<wire::Deal> deal = wire::Deal::of(frame);
        const std::optional<wire::Note> note = wire::Note::of(frame);
        if (deal && deal->consumer.worker == context_.worker) {
            subscriptions_.on_deal(dealings, one, *deal);
        } else if (note && note->is_for_owner()) {
            queues_.on_note(tenant, dealings.from, *note, wire::Note::cause_in(frame));
        } else if (note && note->consumer.worker == context_.worker) {
            note->kind == wire::Note::Kind::settled
                ? journal_.on_settled(*note)
                : subscriptions_.on_note(tenant, dealings.from, *note);
        }
    });
}

// A closed lane gives no answer, so its senders wait for the next table and waste nothing on it.
void Pipeline::transmit(unsigned from, message::Transmit&& transmit) {
    if (const auto found = lanes_.find(transmit.lane); found != lanes_.end()) {
        found->second->on_transmit(from, std::move(transmit));
    } else {
        context_.counters.bundle_drops[BundleDrop::lane_closed].add();
    }
}

void Pipeline::on_arrival(wire::Bundle bundle) {
    const auto header = ByteReader(bundle.header->bytes()).read<wire::BundleHeader>();
    const unsigned owner = context_.settings.owner_of(header.shard);
    if (context_.mailbox.is_congested(owner)) {
        context_.counters.bundle_drops[BundleDrop::queue_full].add();
    } else {
        if (bundle.payload.buffer) {
            context_.accounts[header.tenant].received.charge(bundle.payload.buffer);
        }
        context_.mailbox.post(owner, message::Arrived{std::move(bundle)});
    }
}

void Pipeline::route(wire::Bundle bundle) {
    const auto kind = load<wire::BundlePrefix>(bundle.header->data).kind;
    if (kind > wire::BundleKind::ack) {
        context_.counters.bundle_drops[BundleDrop::unknown_kind].add();
        return;
    }
    const auto view = wire::BundleView::parse(bundle.header->bytes());
    if (!view) {
        context_.counters.bundle_drops[BundleDrop::malformed].add();
        return;
    }
    std::optional<wire::Leg> own;
    bool goes_on = false;
    view->for_each_leg([&](const wire::Leg& leg) {
        if (leg.destination == context_.settings.run) {
            own = leg;
        } else {
            goes_on = true;
        }
    });
    if (goes_on) {
        relay_.forward(*view, bundle.payload);
    }
    if (own) {
        end_leg(*view, *own, std::move(bundle.payload.buffer));
    }
}

void Pipeline::end_leg(const wire::BundleView& view, const wire::Leg& leg, BufferRef payload) {
    const wire::BundleHeader& header = view.header();
    if (header.prefix.kind == wire::BundleKind::ack) {
        if (header.tier == wire::Tier::queue) {
            exchange_.on_ack(header.tenant, header.source, leg.read<wire::AckFields>());
        } else if (const auto origin = origins_.find(header.label()); origin != origins_.end()) {
            origin->second.on_ack(header.source, leg.read<wire::AckFields>());
        } else {
            context_.counters.bundle_drops[BundleDrop::unknown_flow].add();
        }
        return;
    }
    if (payload && (header.prefix.flags & wire::BundlePrefix::traced) != 0) {
        payload = with_trail(std::move(payload), view, context_);
    }
    // Part of a frame will be chained to the next, which must not happen under a relay's feet.
    if (payload && payload->references > 1 &&
        (header.prefix.flags & wire::BundlePrefix::frame_ends_later) != 0) {
        TenantQuota& quota = context_.accounts[header.tenant].received;
        payload = quota.charge(quota.pool().copy_of(payload->bytes()));
    }
    const std::optional<wire::DataLeg> data = wire::DataLeg::parse(leg);
    if (!data) {
        context_.counters.bundle_drops[BundleDrop::malformed].add();
        return;
    }
    const Bytes losses = data->losses;
    BufferRef own_losses;
    if (!losses.empty()) {
        TenantQuota& quota = context_.accounts[header.tenant].received;
        own_losses = quota.charge(quota.pool().copy_of(losses));
    }
    if ((!payload && header.prefix.payload_bytes > 0) || (!own_losses && !losses.empty())) {
        context_.counters.bundle_drops[BundleDrop::no_memory].add();
    } else {
        inbound_flows_.on_leg(header, *data, std::move(payload), std::move(own_losses));
    }
}

} // namespace trunkline::dataplane
