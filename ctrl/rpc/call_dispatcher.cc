#include "ctrl/rpc/call_dispatcher.hh"

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;
using wire::Fault;

constexpr std::size_t homes_max = 65536;
constexpr Duration sweep_spacing = 50ms;

Outcome busy() {
    return {Fault::busy, "too many of the tenant's calls are on their way"};
}

AgentName callee_of(const proto::Call& call) {
    return {call.callee_tenant(), call.callee()};
}

Time deadline_of(const proto::Call& call, Duration ttl, Time now) {
    const std::chrono::milliseconds timeout(call.timeout_ms());
    return now + (timeout > 0ms ? std::min<Duration>(timeout, ttl) : ttl);
}

} // namespace

void CallDispatcher::call(proto::Call call, Time now, Answered done) {
    const std::uint64_t id = ++last_id_;
    const Time deadline = deadline_of(call, config().controlplane_ttl, now);
    call.set_id(id);
    const Budget::Claim claim =
        budget_.claim(call.caller_tenant(), call.payload().size(), Budget::For::call);
    pending_.emplace(id, Pending{std::move(call), deadline, claim, std::move(done)});
    deadlines_.emplace(deadline, id);
    if (claim) {
        begin(id, now);
    } else {
        finish(id, busy());
    }
}

void CallDispatcher::begin(std::uint64_t id, Time now) {
    Pending& pending = pending_.at(id);
    const proto::Call& call = pending.call;
    if (call.callee() == mesh_.directory().own().name || agents_.has(callee_of(call))) {
        serve(call, pending.deadline, now,
              [this, id](Outcome outcome) { finish(id, std::move(outcome)); });
    } else if (mesh_.is_joining()) {
        awaiting_mesh_.push_back(id);
    } else {
        pending.untried = gateways_for(call);
        ask_next(id, now);
    }
}

std::optional<RunId> CallDispatcher::home_of(const AgentName& name) const {
    const auto home = homes_.find(name);
    return home != homes_.end() ? std::optional(home->second) : std::nullopt;
}

/// The likeliest is last.
std::vector<RunId> CallDispatcher::gateways_for(const proto::Call& call) const {
    if (const std::optional<RunId> gateway = mesh_.peers().named(call.callee())) {
        return {*gateway};
    }
    const std::string region = call.callee().substr(0, call.callee().find('_'));
    const std::optional<RunId> home = home_of(callee_of(call));
    std::vector<RunId> runs;
    for (const auto& [run, peer] : mesh_.peers().all()) {
        if (mesh_.directory().find(run)->identity.region == region) {
            runs.push_back(run);
        }
    }
    std::ranges::sort(runs, {}, [&](RunId run) {
        return std::pair(mesh_.peers().all().at(run).reach == dataplane::Reach::routed,
                         run == home);
    });
    return runs;
}

// Routed messages need no lanes, so a gateway that frames cannot reach may still be called.
bool CallDispatcher::is_unreachable(RunId run) const {
    const auto peer = mesh_.peers().all().find(run);
    return mesh_.router().path_to(run) == nullptr &&
           (peer == mesh_.peers().all().end() ||
            peer->second.reach >= dataplane::Reach::unreachable);
}

void CallDispatcher::ask_next(std::uint64_t id, Time now) {
    Pending& pending = pending_.at(id);
    for (; !pending.untried.empty() && is_unreachable(pending.untried.back());
         pending.untried.pop_back()) {
        pending.out_of_reach = mesh_.name_of(pending.untried.back());
    }
    const std::string& callee = pending.call.callee();
    if (!pending.untried.empty()) {
        pending.asked = pending.untried.back();
        pending.untried.pop_back();
        proto::Packet packet;
        *packet.mutable_call() = pending.call;
        channel_to(pending.asked, now)
            .push(pending.call.caller_tenant(),
                  {std::move(packet), pending.deadline, pending.claim});
    } else if (pending.out_of_reach.empty()) {
        finish(id, {Fault::no_such_node, "no such node: " + callee});
    } else {
        const std::string where =
            callee == pending.out_of_reach ? "" : ", if it is at " + pending.out_of_reach;
        finish(id, {Fault::unreachable, callee + " is unreachable" + where});
    }
}

void CallDispatcher::finish(std::uint64_t id, Outcome outcome) {
    if (const auto pending = pending_.extract(id)) {
        deadlines_.erase({pending.mapped().deadline, id});
        ++(outcome.fault ? counters_.failed[*outcome.fault] : counters_.answered);
        pending.mapped().done(std::move(outcome));
    }
}

Channel& CallDispatcher::channel_to(RunId run, Time now) {
    return channels_.try_emplace(run, config().broker_bridge_prefetch, now).first->second;
}

void CallDispatcher::on_packet(RunId source, proto::Packet packet, Time now) {
    if (mesh_.directory().find(source) == nullptr ||
        !channel_to(source, now).on_packet(packet, now)) {
        return;
    }
    if (packet.has_call()) {
        on_call(source, std::move(*packet.mutable_call()), now);
    } else if (packet.has_answer()) {
        on_answer(source, std::move(*packet.mutable_answer()), now);
    }
}

void CallDispatcher::on_answer(RunId source, proto::Answer answer, Time now) {
    const auto pending = pending_.find(answer.id());
    if (pending == pending_.end() || pending->second.asked != source) {
        return;
    }
    const auto fault =
        answer.has_fault() ? std::optional(static_cast<Fault>(answer.fault())) : std::nullopt;
    if (fault == Fault::no_such_node) {
        ask_next(answer.id(), now);
        return;
    }
    if (homes_.size() == homes_max) {
        homes_.clear();
    }
    homes_[callee_of(pending->second.call)] = source;
    finish(answer.id(), {fault, std::move(*answer.mutable_payload())});
}

void CallDispatcher::on_call(RunId source, proto::Call call, Time now) {
    const Time deadline = deadline_of(call, config().controlplane_ttl, now);
    Answered reply = [this, source, deadline, now, id = call.id(),
                      tenant = call.caller_tenant()](Outcome outcome) {
        Budget::Claim claim = budget_.claim(tenant, outcome.body.size(), Budget::For::answer);
        if (!claim) {
            ++counters_.no_room;
            return;
        }
        proto::Packet packet;
        packet.mutable_answer()->set_id(id);
        packet.mutable_answer()->set_payload(std::move(outcome.body));
        if (outcome.fault) {
            packet.mutable_answer()->set_fault(static_cast<std::uint32_t>(*outcome.fault));
        }
        channel_to(source, now).push(tenant, {std::move(packet), deadline, std::move(claim)});
    };
    serve(std::move(call), deadline, now, std::move(reply));
}

// The callee's gateway decides who is a superuser, whatever the caller's says.
void CallDispatcher::serve(proto::Call call, Time deadline, Time now, Answered done) {
    const AgentName callee = callee_of(call);
    if (callee.tenant != call.caller_tenant() && !config().is_superuser(call.caller_tenant())) {
        done({Fault::refused, "the caller's tenant is not in broker_superuser_tenants of " +
                                  mesh_.directory().own().name});
    } else if (call.payload().size() > wire::call_bytes_max ||
               std::max({call.caller().size(), call.caller_tenant().size(), call.action().size()}) >
                   UINT8_MAX) {
        done({Fault::refused, "the call is too large"});
    } else if (callee.node == mesh_.directory().own().name) {
        serve_own_(call, std::move(done));
    } else if (!agents_.has(callee)) {
        done({Fault::no_such_node, "no such node: " + callee.node});
    } else if (Budget::Claim claim =
                   budget_.claim(call.caller_tenant(), call.payload().size(), Budget::For::call)) {
        agents_.offer(callee, {std::move(call), deadline, std::move(claim), std::move(done)}, now);
    } else {
        done(busy());
    }
}

void CallDispatcher::poll_channels(Time now) {
    static const routing::Path none{{}, 0};
    for (auto& [run, channel] : channels_) {
        const routing::Path* found = mesh_.router().path_to(run);
        const routing::Path& path = found != nullptr ? *found : none;
        const std::chrono::milliseconds round_trip(
            std::lround(mesh_.directory().rtt_ms_along(path.hops)));
        for (proto::Packet& packet : channel.poll(path.hops, round_trip, now)) {
            proto::RoutedMessage routed;
            *routed.mutable_packet() = std::move(packet);
            mesh_.router().send(run, std::move(routed));
        }
        counters_.expired += channel.take_expired();
        // A gateway that we have only just heard of has no path yet either.
        const bool is_lost = is_unreachable(run) && (mesh_.peers().all().contains(run) ||
                                                     mesh_.directory().find(run) == nullptr);
        counters_.unreachable += is_lost ? channel.clear() : 0;
    }
    std::erase_if(channels_, [this](const auto& entry) {
        return mesh_.directory().find(entry.first) == nullptr;
    });
}

Time CallDispatcher::poll(Time now) {
    while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
        const std::uint64_t id = deadlines_.begin()->second;
        finish(id,
               {Fault::timed_out, "no answer from " + pending_.at(id).call.callee() + " in time"});
    }
    for (const std::uint64_t id : std::exchange(awaiting_mesh_, {})) {
        if (pending_.contains(id)) {
            begin(id, now);
        }
    }
    if (now >= next_sweep_) {
        next_sweep_ = now + sweep_spacing;
        counters_.expired += agents_.expire(now);
        for (auto next = pending_.begin(); next != pending_.end();) {
            const auto& [id, pending] = *next++;
            if (pending.asked != 0 && is_unreachable(pending.asked)) {
                finish(id, {Fault::unreachable, pending.call.callee() + " is unreachable"});
            }
        }
    }
    poll_channels(now);
    return deadlines_.empty() ? never : deadlines_.begin()->first;
}

} // namespace trunkline::ctrl
