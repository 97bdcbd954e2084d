#pragma once

#include "dataplane/forward/flow_sender.hh"
#include "dataplane/forward/lane_scheduler.hh"

namespace trunkline::dataplane {

struct FlowGroup;

/// The job that sends a flow's copies along one spare path. It waits for a lane of its own, so it
/// goes on while the route's is stuck.
class SpareSender final : public Job {
public:
    SpareSender(FlowGroup& group, FlowSender& sender, std::size_t path);

    /// For each new table. The old one is still alive.
    void follow(const Destination& destination);
    bool has_path() const { return hop_ != nullptr; }

private:
    void run() override;
    bool send(const FlowSender::Departure& departure);

    FlowGroup& group_;
    FlowSender& sender_;
    std::size_t path_;
    const Spare* spare_ = nullptr;
    const Hop* hop_ = nullptr;
    ShardTraffic* traffic_ = nullptr;
};

} // namespace trunkline::dataplane
