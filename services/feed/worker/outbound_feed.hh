#pragma once

#include "dataplane/port.hh"
#include "nic/datagram.hh"

namespace trunkline::gateway::feed {

/// Sends the body of each frame of a subscription as one datagram. The subscription drops, so a
/// slow network slows no publisher.
class OutboundFeed final : public dataplane::ClientTask {
public:
    struct Options {
        dataplane::Access access;
        std::string topic;
        std::string selector;
        std::string pattern;
    };

    /// Its owner keeps it until the worker has stopped, since the sender never closes.
    OutboundFeed(const dataplane::Placement& placement, std::unique_ptr<nic::DatagramSender> sender,
                 Options options);

    // Any thread may ask these.
    bool is_subscribed() const { return is_subscribed_.load(std::memory_order_relaxed); }
    const nic::DatagramSender::Counters& counters() const { return sender_->counters; }
    std::uint64_t frames_missed() const { return frames_missed_.get(); }

private:
    void start() override;
    void serve() override;
    void stop() override { subscriber_.close(); }
    bool is_released() const override { return true; }

    void take(dataplane::Delivery::Item item);
    bool send_unsent();

    const Options options_;
    std::unique_ptr<nic::DatagramSender> sender_;
    dataplane::Subscriber subscriber_;
    Slice unsent_; // Whole frames.
    std::size_t frames_this_turn_ = 0;
    std::atomic<bool> is_subscribed_{false};
    Counter frames_missed_;
};

} // namespace trunkline::gateway::feed
