#pragma once

#include "dataplane/port.hh"
#include "services/tunnel/worker/circuit.hh"

namespace trunkline::gateway::tunnel {

class Connection;

/// Where one end of a connection lives.
struct Address {
    wire::RunId run;
    unsigned worker;
    dataplane::TaskId connection;
};

/// One worker's subscription for all of its tunnelled connections, so that the mesh sees no change
/// when they come and go. It hands each segment to its connection, which always takes it.
class Demux final : public dataplane::ClientTask {
public:
    explicit Demux(const dataplane::Placement& placement);

    static std::string topic_of(wire::RunId run, unsigned worker);

    // Any thread may ask these.
    bool is_subscribed() const { return is_subscribed_.load(); }

    /// As many as the worker's memory holds with every socket stalled.
    std::size_t connections_max() const;

    dataplane::TenantId tenant_id() const { return tenant_id_; }
    WindowBudget& budget() { return budget_; }
    void add(Connection& connection);
    void remove(Connection& connection);

private:
    void start() override { tick(); }
    void serve() override;
    void tick() override;
    void stop() override { subscriber_.close(); }
    bool is_released() const override { return true; }

    void hand_out(const dataplane::Delivery::Frames& frames);
    void on_gap(const dataplane::Gap& gap);

    const dataplane::TenantId tenant_id_;
    const std::string topic_;
    dataplane::Subscriber subscriber_;
    WindowBudget budget_;
    std::pmr::map<dataplane::TaskId, Connection*> connections_;
    bool has_asked_ = false;
    std::atomic<bool> is_subscribed_ = false;
};

} // namespace trunkline::gateway::tunnel
