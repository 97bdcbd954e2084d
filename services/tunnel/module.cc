#include "gateway/admin/actions.hh"
#include "gateway/admin/report.hh"
#include "gateway/clients/tenants.hh"
#include "gateway/state/state_dir.hh"
#include "services/tunnel/actions.hh"
#include "services/tunnel/trace.hh"

namespace trunkline::gateway::tunnel {
namespace {

using namespace std::chrono_literals;

/// A gateway's TCP tunnels: it ties their parts to the calls, the status and the clock.
class TunnelModule final : public Module {
public:
    explicit TunnelModule(const Host& host);

    Reporter report(const std::optional<std::string>& only_tenant) const override;
    void prepare_reload(const Config& next) override {
        near_.open_configured(next.of<Settings>().tunnels);
    }
    void reload(const Config& before) override;
    void drain(Drain::Stage stage) override;
    Drain::Connections undrained() const override {
        return {table_.connections(), "tunnelled connections to end"};
    }

private:
    void call(const std::string& node, const char* action, std::string payload, Answered done);
    void serve_gateway(const proto::Call& call, const Answered& done);
    void tick();

    const Host& host_;
    const CallGateway call_ = std::bind_front(&TunnelModule::call, this);
    ConnectionTable table_{host_};
    FarEnds far_{host_, table_};
    NearEnds near_{host_, table_, host_.state_dir.lasting_path(), call_};
    TunnelActions actions_{host_, table_, near_, far_};
    Trace trace_{host_, near_, std::string(own_tenant(host_.config, host_.identity)), call_};
    Timer next_tick_{host_.control};
    std::chrono::seconds ticked_{};
};

TunnelModule::TunnelModule(const Host& host) : host_(host) {
    for (const std::string& name : TunnelActions::names()) {
        host.actions.add(name, [this](const proto::Call& call, const Answered& done) {
            actions_.serve(call.action(), call.caller_tenant(), call.payload(), done);
        });
    }
    for (const char* name : {check_action, open_action, trace_action}) {
        host.actions.add(name, std::bind_front(&TunnelModule::serve_gateway, this));
    }
    next_tick_.set({}, [this] { tick(); });
}

void report_tunnel(const TunnelStatus& tunnel, Report& report) {
    const char* end = tunnel.listen.empty() ? "far" : "near";
    report.status["tunnels"].push_back({{"id", tunnel.id},
                                        {"end", end},
                                        {"listen", tunnel.listen},
                                        {"peer", tunnel.peer},
                                        {"to", tunnel.target},
                                        {"state", tunnel.state},
                                        {"configured", tunnel.is_configured},
                                        {"connections", tunnel.connections},
                                        {"bytes_sent", tunnel.bytes_sent},
                                        {"bytes_received", tunnel.bytes_received},
                                        {"last_error", tunnel.last_error}});
    Metrics& metrics = report.metrics;
    const Labels labels{{"tunnel", tunnel.id}, {"end", end}, {"peer", tunnel.peer}};
    metrics.add("tunnel_up", "1 if the tunnel is active.", labels, tunnel.state == "ACTIVE");
    metrics.add("tunnel_connections", "TCP connections in the tunnel.", labels, tunnel.connections);
    for (const auto& [direction, bytes] :
         {std::pair{"sent", tunnel.bytes_sent}, {"received", tunnel.bytes_received}}) {
        metrics.add("tunnel_bytes_total", "Their bytes, to and from the peer.",
                    labels + Labels{{"direction", direction}}, bytes);
    }
}

Reporter TunnelModule::report(const std::optional<std::string>& only_tenant) const {
    std::vector<TunnelStatus> visible;
    if (!only_tenant || actions_.admits(*only_tenant)) {
        near_.describe(visible);
        far_.describe(visible);
    }
    return [this, tunnels = std::move(visible)](Report& report) {
        report.status["tunnels"] = Json::array();
        for (const TunnelStatus& tunnel : tunnels) {
            report_tunnel(tunnel, report);
        }
        report.metrics.add_by_reason("tunnel_connections_ended_total",
                                     "Tunnels' connections, by how they ended.", {},
                                     table_.endings());
    };
}

void TunnelModule::drain(Drain::Stage stage) {
    table_.begin_draining();
    if (stage == Drain::Stage::closing) {
        table_.reset_all();
    }
}

// The far gateway may take `handshake_timeout` for its dial, and its answer must still come back.
void TunnelModule::call(const std::string& node, const char* action, std::string payload,
                        Answered done) {
    const auto timeout_ms = static_cast<std::uint32_t>((host_.config.handshake_timeout + 2s) / 1ms);
    host_.core.call({host_.identity.node(), std::string(flow_tenant), node, action,
                     std::move(payload), timeout_ms},
                    std::move(done));
}

void TunnelModule::reload(const Config& before) {
    near_.reconfigure();
    if (host_.config.of<Settings>().allow != before.of<Settings>().allow) {
        far_.recheck();
    }
    // Otherwise what `nettuning` has set stays.
    if (host_.config.of<Settings>().window_bytes != before.of<Settings>().window_bytes) {
        table_.tuning().window_bytes = host_.config.of<Settings>().window_bytes;
    }
}

// A client's gateway sets the tenant of its calls, so no client can pass for a tunnel.
void TunnelModule::serve_gateway(const proto::Call& call, const Answered& done) {
    try {
        if (call.caller_tenant() != flow_tenant) {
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

void TunnelModule::tick() {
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

} // namespace

extern const ModuleType module_type{
    .keys = keys, .resolve = check_keys, .create = create<TunnelModule>};

} // namespace trunkline::gateway::tunnel
