#include "services/tunnel/module.hh"

#include "gateway/clients/tenants.hh"
#include "services/tunnel/actions.hh"
#include "services/tunnel/trace.hh"

namespace trunkline::ctrl::tunnel {

using namespace std::chrono_literals;

class Tunnels::Parts {
public:
    Parts(const Host& host, const StateDir& state_dir, ControlCore& driver, OwnActions& own_actions,
          StatusCollector& inspector);

    void open_configured(const Config& next) { near_.open_configured(next.tunnels); }
    void reconfigure(const Config& before);
    ConnectionTable& table() { return table_; }

private:
    void call(const std::string& node, const char* action, std::string payload, Answered done);
    void serve_gateway(const proto::Call& call, const Answered& done);
    Answered then_poll(Answered done);
    Duration time_route(RunId run) const;
    void tick();

    const Host& host_;
    ControlCore& driver_;
    const CallGateway call_ = std::bind_front(&Parts::call, this);
    ConnectionTable table_{host_, std::bind_front(&Parts::time_route, this)};
    FarEnds far_{host_, table_};
    NearEnds near_;
    Actions actions_{host_, table_, near_, far_};
    Trace trace_{host_, driver_, near_, std::string(own_tenant(host_.config, host_.identity)),
                 call_};
    Timer next_tick_{host_.control};
    std::chrono::seconds ticked_{};
};

Tunnels::Parts::Parts(const Host& host, const StateDir& state_dir, ControlCore& driver,
                      OwnActions& own_actions, StatusCollector& inspector)
    : host_(host), driver_(driver), near_(host, table_, state_dir.lasting_path(), call_) {
    for (const std::string& name : Actions::names()) {
        own_actions.add(name, [this](const proto::Call& call, Answered done) {
            actions_.serve(call.action(), call.caller_tenant(), call.payload(),
                           then_poll(std::move(done)));
        });
    }
    for (const char* name : {check_action, open_action, trace_action}) {
        own_actions.add(name, [this](const proto::Call& call, Answered done) {
            serve_gateway(call, then_poll(std::move(done)));
        });
    }
    inspector.add([this](Status& status, const std::optional<std::string>& only_tenant) {
        if (!only_tenant || actions_.admits(*only_tenant)) {
            near_.describe(status);
            far_.describe(status);
            status.tunnel_endings = table_.endings();
        }
    });
    next_tick_.set({}, [this] { tick(); });
}

void Tunnels::Parts::reconfigure(const Config& before) {
    near_.reconfigure();
    if (host_.config.tunnel_allow != before.tunnel_allow) {
        far_.recheck();
    }
    // Otherwise what `nettuning` has set stays.
    if (host_.config.tunnel_window_bytes != before.tunnel_window_bytes) {
        table_.tuning().window_bytes = host_.config.tunnel_window_bytes;
    }
}

Answered Tunnels::Parts::then_poll(Answered done) {
    return [this, reply = std::move(done)](Outcome outcome) {
        reply(std::move(outcome));
        driver_.poll_soon();
    };
}

// The far gateway may take `handshake_timeout` for its dial, and its answer must still come back.
void Tunnels::Parts::call(const std::string& node, const char* action, std::string payload,
                          Answered done) {
    proto::Call call;
    call.set_caller(host_.identity.node());
    call.set_caller_tenant(std::string(edge::tunnel::tenant));
    call.set_callee(node);
    call.set_callee_tenant(call.caller_tenant());
    call.set_action(action);
    call.set_payload(std::move(payload));
    call.set_timeout_ms((host_.config.handshake_timeout + 2s) / 1ms);
    driver_.exchange().call(std::move(call), Clock::now(), std::move(done));
    driver_.poll_soon();
}

// A client's gateway sets the tenant of its calls, so no client can pass for a tunnel.
void Tunnels::Parts::serve_gateway(const proto::Call& call, const Answered& done) {
    try {
        if (call.caller_tenant() != edge::tunnel::tenant) {
            done({wire::Fault::refused, "only gateways call " + call.action()});
        } else if (call.action() == check_action) {
            far_.check(call.caller(), parse_fields(call.payload()), done);
        } else if (call.action() == open_action) {
            far_.open(call.caller(), parse_fields(call.payload()), done);
        } else {
            trace_.on_call(call.payload());
            done({});
        }
    } catch (const std::invalid_argument& error) {
        done({wire::Fault::failed, error.what()});
    }
}

Duration Tunnels::Parts::time_route(RunId run) const {
    const Mesh& mesh = driver_.mesh();
    const routing::Path* path = mesh.router().path_to(run);
    const double ms =
        path != nullptr ? mesh.directory().view().rtt_ms_along(mesh.self().run, path->hops) : 0;
    return std::chrono::duration_cast<Duration>(ms * 1ms);
}

void Tunnels::Parts::tick() {
    next_tick_.set(1s, [this] { tick(); });
    table_.refresh_round_trips();
    if (near_.all().empty()) {
        return;
    }
    near_.check_some();
    if (ticked_ % Trace::beacon_interval == 0s) {
        trace_.send_beacons();
    }
    if (ticked_ % Trace::rates_interval == 0s) {
        trace_.send_rates(Clock::now());
    }
    ++ticked_;
}

Tunnels::Tunnels(const Host& host, const StateDir& state_dir, ControlCore& driver,
                 OwnActions& actions, StatusCollector& inspector)
    : parts_(std::make_unique<Parts>(host, state_dir, driver, actions, inspector)) {}

Tunnels::~Tunnels() = default;

void Tunnels::open_configured(const Config& next) {
    parts_->open_configured(next);
}

void Tunnels::reconfigure(const Config& before) {
    parts_->reconfigure(before);
}

ConnectionTable& Tunnels::table() {
    return parts_->table();
}

} // namespace trunkline::ctrl::tunnel
