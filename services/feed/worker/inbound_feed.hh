#pragma once

#include "dataplane/port.hh"
#include "nic/datagram.hh"
#include "services/feed/worker/backlog.hh"

namespace trunkline::gateway::feed {

enum class InboundDrop : std::uint8_t {
    socket_overflow, // The kernel's buffer was full, because the worker was behind.
    backlog_full,    // The flow was full for longer than the backlog covers.
    looped,          // One of this gateway's outbound feeds sent it.
    draining,        // The gateway was about to exit.
    count
};

std::string_view name_of(InboundDrop drop);

/// Publishes each datagram that arrives as one frame. A sender cannot be slowed, so what the flow
/// does not take waits in a backlog, and past that the newest is dropped.
class InboundFeed final : public dataplane::ClientTask, private nic::DatagramSink {
public:
    struct Options {
        dataplane::TenantId tenant;
        std::string topic;
        std::int32_t key_hash;
        wire::Tier tier;
        std::size_t backlog_bytes;
        std::vector<Endpoint> own_sources; // Of the gateway's outbound feeds.
    };
    struct Counters {
        dataplane::Volume published;
        CounterSet<InboundDrop> drops;
        Counter backlog_bytes;
    };

    /// Its owner keeps it until the worker has stopped, since the receiver never closes.
    InboundFeed(const dataplane::Placement& placement,
                std::unique_ptr<nic::DatagramReceiver> receiver, Options options);

    void drain() override { is_draining_ = true; }
    const Counters& counters() const { return counters_; }

private:
    void start() override;
    void serve() override;
    void tick() override;
    void stop() override { publisher_.close(); }
    bool is_released() const override { return true; }

    void on_datagram(const Endpoint& from, Bytes payload) override;

    const Options options_;
    std::unique_ptr<nic::DatagramReceiver> receiver_;
    dataplane::Publisher publisher_;
    Backlog backlog_;
    Counters counters_;
    bool is_draining_ = false;
};

} // namespace trunkline::gateway::feed
