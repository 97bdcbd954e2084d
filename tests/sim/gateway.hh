#pragma once

#include "ctrl/liveness/watchdog.hh"
#include "ctrl/rpc/call_dispatcher.hh"
#include "dataplane/runtime/pipeline.hh"
#include "dataplane/spool/store_server.hh"
#include "gateway/config/config.hh"
#include "tests/sim/disk.hh"
#include "tests/sim/link.hh"

#include <deque>

namespace trunkline::sim {

/// One run of a gateway: the production mesh logic and pipelines, all on one thread.
class Gateway final : private ctrl::MeshOutput {
public:
    using Dial = std::function<void(const HostPort& address, ctrl::RunId expected)>;

    Gateway(Network& network, const gateway::Config& config, const HostPort& address, Dial dial,
            const ctrl::TopicSet& earlier_topics, Disk& disk);
    ~Gateway();

    static void link(Gateway& dialler, Gateway& acceptor, Cable& cable, bool is_inferred);
    bool is_linked_to(const Gateway& other) const { return links_.contains(other.run()); }

    /// Resets its connections, as the kernel does for a process that is killed.
    void reset_connections();

    /// Nothing runs until then, as under SIGSTOP.
    void pause_until(Time time) { paused_until_ = time; }

    /// Its store does nothing until then, as in a slow sync.
    void stall_store_until(Time time) { store_due_ = time; }
    storage::Summary store_summary() { return store_.store().summary(); }

    /// It takes a turn soon.
    void wake();

    void on_message(ctrl::RunId neighbour, const proto::LinkMessage& message);
    dataplane::TaskId new_task_id() { return ++last_task_id_; }

    Network& network() const { return network_; }
    const gateway::Config& config() const { return config_; }
    ctrl::RunId run() const { return mesh_.self().run; }
    std::string name() const { return mesh_.self().identity.node(); }
    ctrl::Mesh& mesh() { return mesh_; }
    const ctrl::Watchdog& watchdog() const { return watchdog_; }
    ctrl::CallDispatcher& calls() {
        next_mesh_poll_ = {};
        wake();
        return calls_;
    }

    dataplane::Pipeline& pipeline(unsigned worker) { return workers_[worker].pipeline; }
    dataplane::Pipeline& last_pipeline() { return workers_.back().pipeline; }

    /// The names on the path to a gateway, with spaces; empty if there is none.
    std::string path_to(const Gateway& other) const;

    routing::LaneTotals totals(ctrl::RunId neighbour) override;

    /// Over all its workers.
    std::uint64_t sum(const std::function<std::uint64_t(const dataplane::Context&)>& figure) const;

    unsigned links_lost = 0;
    unsigned lanes_lost = 0;
    std::size_t message_bytes_sent = 0; // On control connections, without what their streams add.

private:
    struct Worker final : dataplane::NoticeSink {
        Worker(const dataplane::Settings& settings, unsigned index,
               dataplane::WorkerQueues& worker_queues)
            : pipeline(settings, index, worker_queues, *this) {}

        void notify(const dataplane::Notice& notice) override { notices.push_back(notice); }
        bool is_congested() const override { return false; }

        std::deque<dataplane::Notice> notices;
        dataplane::Pipeline pipeline;
    };

    void attach(const Gateway& other, const std::shared_ptr<Link>& link);
    void take_turn_at(Time time);
    void take_turn();
    bool poll_workers();
    bool poll_store();
    void on_notice(unsigned worker, const dataplane::Notice& notice);
    void drop_closed_links();
    void for_each_link(const std::function<void(Link&)>& visit);

    void send(ctrl::RunId neighbour, const proto::LinkMessage& message) override;
    void want_lanes(ctrl::RunId neighbour, unsigned count) override;
    void hang_up(ctrl::RunId neighbour, const std::string& reason) override;
    void dial(const HostPort& address, ctrl::RunId expected) override;
    void send_to_worker(unsigned worker, dataplane::Command command) override;
    void broadcast(const dataplane::Command& command, Results done) override;
    void install(std::shared_ptr<const dataplane::ForwardingTable> table) override;
    void compile(ctrl::Compilation compilation) override;
    void use_store(StoreWork work, StoreDone done) override;
    void on_published(std::uint64_t /*topic*/) override {}
    void on_routed(proto::RoutedMessage routed) override;
    bool awaits_links() override { return false; }
    void on_advert(const proto::Advert& /*advert*/) override {}

    Network& network_;
    const gateway::Config& config_;
    Dial dial_;
    ctrl::Mesh mesh_;
    ctrl::CallDispatcher calls_{mesh_, [](const proto::Call& call, const ctrl::Answered& done) {
                                    done({std::nullopt, call.payload()});
                                }};
    ctrl::Watchdog watchdog_{mesh_, calls_.agents()};
    dataplane::WorkerQueues queues_;
    std::deque<Worker> workers_;
    dataplane::StoreServer store_;
    std::deque<std::pair<StoreWork, StoreDone>> store_work_;
    Time store_due_{};
    Time store_rests_until_{};
    std::map<ctrl::RunId, std::shared_ptr<Link>> links_;
    std::vector<std::shared_ptr<Link>> closing_;
    dataplane::TaskId last_task_id_ = 0;

    std::shared_ptr<Time> next_turn_ = std::make_shared<Time>(never); // Events check that it lives.
    Time next_mesh_poll_{};
    Time paused_until_{};
    bool is_installing_ = false;
};

} // namespace trunkline::sim
