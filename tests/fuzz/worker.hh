#pragma once

#include "dataplane/runtime/pipeline.hh"
#include "gateway/session/client_session.hh"

#include <deque>

namespace trunkline::fuzz {

/// One worker's pipeline on a made-up clock, under a control core that grants every subscription.
/// It listens to the topic "t" itself, and checks the frames.
class Worker final : dataplane::NoticeSink {
public:
    static constexpr wire::RunId own_run = 1;

    /// `table` has the other gateways.
    explicit Worker(dataplane::ForwardingTable table = {});
    ~Worker();

    dataplane::Pipeline& pipeline() { return pipeline_; }
    const dataplane::WorkerCounters& counters() const { return pipeline_.context().counters; }

    /// Runs until there is nothing to do.
    void settle(Duration elapsed = std::chrono::milliseconds(1));
    void retire(dataplane::Task& task);

    std::function<void(std::string_view)> on_control_record = [](std::string_view) {};
    /// Of the frames on "t", except telemetry, which may overtake.
    std::string bodies;
    bool were_properties_valid = true;

private:
    struct Listener final : dataplane::Job {
        explicit Listener(Worker& owner);
        void run() override;

        Worker& worker;
        dataplane::Subscriber subscriber;
    };

    void notify(const dataplane::Notice& notice) override { notices_.push_back(notice); }
    bool is_congested() const override { return false; }
    void take(const dataplane::Notice& notice);
    void grant(const dataplane::notice::Subscribed& subscription);

    Time now_{std::chrono::hours(1)};
    std::deque<dataplane::Notice> notices_;
    bool has_retired_ = false;
    dataplane::ForwardingTable table_;
    std::map<std::pair<dataplane::TenantId, std::string>,
             std::vector<dataplane::selector::FilterEntry>>
        filters_;
    dataplane::WorkerQueues queues_{1, [](unsigned) {}};
    dataplane::Pipeline pipeline_;
    Listener listener_{*this};
};

/// A set in which every frame on these topics is wanted.
dataplane::InterestSet interest_in(dataplane::InterestSet others, dataplane::InterestSet::Key topic,
                                   std::vector<dataplane::selector::FilterEntry> filters = {});

/// The far end of a client's socket.
class Visitor {
public:
    explicit Visitor(Worker& worker) : worker_(worker) {}

    /// For the one connection.
    gateway::ClientSession::Setup setup();

    void send(std::string_view bytes);
    /// Sends the pieces, waits a little and hangs up. False if the gateway found fault.
    bool converse(dataplane::Task& connection, const std::vector<std::string_view>& pieces);

    std::string received;

private:
    void receive();

    Worker& worker_;
    Descriptor socket_;
};

} // namespace trunkline::fuzz
