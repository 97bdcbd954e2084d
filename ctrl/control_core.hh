#pragma once

#include "ctrl/link/links.hh"
#include "ctrl/liveness/watchdog.hh"
#include "ctrl/mesh/compiler.hh"
#include "ctrl/rpc/call_dispatcher.hh"
#include "gateway/state/state_dir.hh"

namespace trunkline::ctrl {

/// Runs the logic of the mesh, of calls and of the watchdog on the control core, against the real
/// clock, links and workers.
class ControlCore final : private MeshOutput {
public:
    struct Handlers {
        CallDispatcher::Serve on_own_call;
        std::function<void(dataplane::TaskId client, Bytes record)> on_client_control_record;
    };

    ControlCore(const Host& host, const StateDir& state_dir, Handlers handlers);

    /// Call it once the workers run.
    void start() {
        take_reports();
        poll();
    }

    Mesh& mesh() { return mesh_; }
    Links& links() { return links_; }
    CallDispatcher& exchange() { return calls_; }
    const Watchdog& watchdog() const { return watchdog_; }

    /// Whoever has used one of those asks for this.
    void poll_soon();

    /// Gives a text frame on global.event to this gateway's subscribers that asked for
    /// advertisements. `type` is its `cresco_msg_type`, and it expires after three intervals.
    void offer(std::string_view type, const std::string& body, std::chrono::milliseconds interval,
               std::optional<dataplane::TenantId> only_tenant = {});

private:
    void take_reports();
    void on_notice(unsigned worker, const dataplane::Notice& notice);
    void on_control_record(dataplane::TaskId task, const std::string& bytes);
    bool send_on_lane(RunId neighbour, const proto::LinkMessage& message);
    void poll();

    void send(RunId neighbour, const proto::LinkMessage& message) override;
    routing::LaneTotals totals(RunId neighbour) override;
    void want_lanes(RunId neighbour, unsigned count) override;
    void hang_up(RunId neighbour, const std::string& reason) override;
    void dial(const HostPort& address, RunId expected) override;
    void echo(dataplane::LaneRef lane, dataplane::EchoRequest request) override;
    void install(std::shared_ptr<const dataplane::ForwardingTable> table) override;
    void confirm(unsigned worker, std::uint32_t subscription, std::string unconfirmed) override;
    void refuse(unsigned worker, std::uint32_t subscription, std::string reason) override;
    void compile(Compilation compilation) override { compiler_.submit(std::move(compilation)); }
    void on_routed(proto::RoutedMessage routed) override;
    void announce(const dataplane::Gap& gap) override;
    void look_for_frames(RunId destination, std::function<void(bool any)> done) override;
    bool awaits_links() override { return links_.awaits_any(); }
    bool has_published() override;
    void on_advert(const proto::Advert& advert) override;

    const Host& host_;
    const StateDir& state_dir_;
    Handlers handlers_;
    Compiler compiler_{host_.control, [this] { poll_soon(); }};
    Mesh mesh_;
    Links links_;
    CallDispatcher calls_{mesh_, handlers_.on_own_call};
    Watchdog watchdog_{mesh_, calls_.agents()};
    Watch reports_{host_.control, host_.dataplane.report_signal()};
    Timer next_poll_{host_.control};
    bool is_poll_due_ = false;
    bool has_published_ = false;
};

} // namespace trunkline::ctrl
