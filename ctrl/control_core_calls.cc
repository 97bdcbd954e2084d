#include "ctrl/control_core.hh"

namespace trunkline::ctrl {

void ControlCore::call(CallRequest request, Answered done) {
    proto::Call call;
    call.set_caller(std::move(request.caller));
    call.set_caller_tenant(std::move(request.tenant));
    call.set_callee(request.callee.substr(0, UINT8_MAX));
    call.set_callee_tenant(std::move(request.callee_tenant));
    call.set_action(std::move(request.action));
    call.set_payload(std::move(request.payload));
    call.set_timeout_ms(request.timeout_ms);
    call.set_is_one_way(request.is_one_way);
    if (request.rights) {
        *call.mutable_rights() = std::move(*request.rights);
    }
    calls_.call(std::move(call), Clock::now(), std::move(done));
    poll_soon();
}

// A gateway is pinged by a routed message that each hop stamps. An agent is called.
void ControlCore::ping(CallRequest request,
                       const std::function<void(Outcome, const Mesh::PingResult&)>& done) {
    const Time now = Clock::now();
    if (is_gateway(request.callee)) {
        mesh_.ping(request.callee, now, [done](const Mesh::PingResult& result) {
            done(result.error.empty() ? Outcome{} : Outcome{wire::Fault::unreachable, result.error},
                 result);
        });
        poll_soon();
        return;
    }
    const AgentName name{request.callee_tenant, request.callee};
    call(std::move(request), [this, name, now, done](Outcome outcome) {
        Mesh::PingResult result{.round_trip = Clock::now() - now};
        if (const std::optional<RunId> home = calls_.home_of(name);
            home && !calls_.agents().has(name)) {
            result.hops = path_to(name_of(*home));
        }
        result.hops.push_back(name.node);
        done(std::move(outcome), result);
    });
}

void ControlCore::serve(const proto::Call& call, Answered done) {
    handlers_.on_own_call(call, [this, reply = std::move(done)](Outcome outcome) {
        // It must fit a link's message, and a client's control records.
        reply(outcome.body.size() <= 16 * mib
                  ? std::move(outcome)
                  : Outcome{wire::Fault::failed, "the answer is over 16 MiB"});
        poll_soon();
    });
}

void ControlCore::attach(const AgentName& name, Agents::Deliver deliver,
                         std::function<bool()> is_reading) {
    calls_.agents().attach(name, std::move(deliver), std::move(is_reading));
    poll_soon();
}

void ControlCore::detach(const AgentName& name) {
    calls_.agents().detach(name);
    poll_soon();
}

void ControlCore::answer(const AgentName& name, std::uint32_t id, Outcome outcome) {
    calls_.agents().on_answer(name, id, std::move(outcome), Clock::now());
    poll_soon();
}

} // namespace trunkline::ctrl
