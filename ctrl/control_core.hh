#pragma once

#include "ctrl/link/links.hh"
#include "ctrl/liveness/watchdog.hh"
#include "ctrl/mesh/compiler.hh"
#include "ctrl/rpc/call_dispatcher.hh"

namespace trunkline::ctrl {

struct CallRequest {
    std::string caller;
    std::string tenant;
    std::string callee;
    std::string action;
    std::string payload;
    std::uint32_t timeout_ms;
    std::string callee_tenant = tenant;
    bool is_one_way = false;
    std::optional<proto::Call::Rights> rights;
};

/// A gateway of the mesh, as this one knows it.
struct KnownGateway {
    std::string node;
    tls::Identity identity;
    bool is_global;
};

/// Runs the state machines of the mesh, of calls and of the watchdog against the real clock, links
/// and workers. This is all that the rest of a gateway sees of them, and only on the control core.
class ControlCore final : private MeshOutput {
public:
    struct Handlers {
        CallDispatcher::Serve on_own_call;
        std::function<void(dataplane::TaskId client, Bytes record)> on_control_record;
        std::function<void(std::uint64_t topic)> on_published; // Once for each.
        std::function<void(StoreWork, StoreDone)> use_store;   // As MeshOutput has it.
        std::function<std::string(dataplane::TaskId, const dataplane::Interest&)> refusal_of;
    };

    /// `earlier_topics` were published on by runs that did not stop cleanly.
    ControlCore(const Host& host, const std::filesystem::path& state_dir, TopicSet earlier_topics,
                const Recollection& recollection, Handlers handlers);

    /// Call it once the workers run.
    void start();
    void reconfigure();

    /// Tells the mesh how far a drain has got. unconfirmed() names those who have yet to follow.
    void announce(Leaving leaving);
    std::vector<std::string> unconfirmed();
    const TopicSet& published_topics() const { return mesh_.directory().own().topics; }
    bool follows_crash() const { return !mesh_.self().earlier_topics.empty(); }
    void say_goodbye(bool lost_nothing) { links_.say_goodbye(lost_nothing); }

    // The store: see Durables and PeerMemory.
    void on_store(const storage::Summary& summary);
    Durables& durables() {
        poll_soon();
        return mesh_.durables();
    }
    PeerMemory& memory() {
        poll_soon();
        return mesh_.memory();
    }
    const std::map<Durables::Name, std::shared_ptr<Durables::Durable>>&
    durable_subscriptions() const {
        return mesh_.durables().all();
    }

    // Calls, and the agents that serve them here: see CallDispatcher and Agents.
    void call(CallRequest request, Answered done);
    void ping(CallRequest request,
              const std::function<void(Outcome, const Mesh::PingResult&)>& done);
    void attach(const AgentName& name, Agents::Deliver deliver, std::function<bool()> is_reading);
    void detach(const AgentName& name);
    void answer(const AgentName& name, std::uint32_t id, Outcome outcome);
    bool has_calls(const AgentName& name) const { return calls_.agents().has_calls(name); }

    // What it knows, in control_core_status.cc.
    Status status() const;
    std::vector<Status::Link> link_status() const;
    void check_health(Health& health) const { links_.check_health(health, Clock::now()); }
    Topology topology() const { return topology_of(mesh_, Clock::now()); }
    std::vector<Watchdog::Listed> watched_nodes() const { return watchdog_.list(); }

    /// This one first.
    std::vector<KnownGateway> gateways() const;
    bool is_gateway(const std::string& node) const;
    std::string name_of(RunId run) const { return mesh_.name_of(run); }

    /// The gateways that want frames, and have been out of reach for `unreachable_after_ms`.
    std::set<std::string> absent_gateways() const;

    /// From the first hop to that gateway. Empty if there is no route.
    std::vector<std::string> path_to(const std::string& node) const;
    Duration round_trip_to(RunId run) const;

    /// The other gateways in reach where any of these tenants subscribes to a topic.
    std::vector<std::string> gateways_wanting(std::span<const dataplane::TenantId> tenants,
                                              std::string_view topic) const;
    const LocalInterests::Subscriptions& subscriptions() const {
        return mesh_.local_interests().subscriptions();
    }

    /// The other gateways by their runs, and what each has said that it wants.
    const std::map<RunId, Peers::Peer>& peers() const { return mesh_.peers().all(); }
    const Directory& directory() const { return mesh_.directory(); }

    /// For a tenant's slow work with filters. It waits its turn at the compiler's thread.
    void work_elsewhere(Compilation work) { compiler_.submit(std::move(work)); }

    /// Whether a subscription here has asked for advertisements. While one has, `observer` gets
    /// each new one.
    bool wants_adverts() const { return mesh_.local_interests().wants_adverts(); }
    void observe_adverts(std::function<void(const Topology::Node&)> observer) {
        advert_observer_ = std::move(observer);
    }

private:
    void take_reports();
    void on_notice(unsigned worker, const dataplane::Notice& notice);
    void on_control_record(dataplane::TaskId task, const std::string& bytes);
    bool send_on_lane(RunId neighbour, const proto::LinkMessage& message);
    void serve(const proto::Call& call, Answered done);
    void poll_soon();
    void poll();

    void send(RunId neighbour, const proto::LinkMessage& message) override;
    routing::LaneTotals totals(RunId neighbour) override;
    void want_lanes(RunId neighbour, unsigned count) override;
    void hang_up(RunId neighbour, const std::string& reason) override;
    void dial(const HostPort& address, RunId expected) override;
    void send_to_worker(unsigned worker, dataplane::Command command) override;
    void broadcast(const dataplane::Command& command, Results done) override {
        host_.dataplane.broadcast(command, std::move(done));
    }
    void install(std::shared_ptr<const dataplane::ForwardingTable> table) override;
    void compile(Compilation compilation) override {
        (compilation.is_quick ? parser_ : compiler_).submit(std::move(compilation));
    }
    void use_store(StoreWork work, StoreDone done) override;
    void on_routed(proto::RoutedMessage routed) override;
    bool awaits_links() override { return links_.awaits_any(); }
    void on_published(std::uint64_t topic) override { handlers_.on_published(topic); }
    std::string refusal_of(dataplane::TaskId client, const dataplane::Interest& interest) override {
        return handlers_.refusal_of(client, interest);
    }
    void on_advert(const proto::Advert& advert) override;

    const Host& host_;

    Handlers handlers_;
    std::function<void(const Topology::Node&)> advert_observer_;
    Compiler parser_{"parser", host_.control, [this] { poll_soon(); }};
    Compiler compiler_{"compiler", host_.control, [this] { poll_soon(); }};
    Mesh mesh_;
    Links links_;
    CallDispatcher calls_{mesh_, std::bind_front(&ControlCore::serve, this)};
    Watchdog watchdog_{mesh_, calls_.agents()};
    Watch reports_{host_.control, host_.dataplane.report_signal()};
    Timer next_poll_{host_.control};
    bool is_poll_due_ = false;
};

} // namespace trunkline::ctrl
