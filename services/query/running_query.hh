#pragma once

#include "services/query/engine/query.hh"
#include "services/query/figures.hh"
#include "services/query/stream_port.hh"

namespace trunkline::ctrl {

/// Moves events from a port through a query, and its results back, in short turns on a loop.
class RunningQuery {
public:
    /// Gives a socket whose other end a worker serves, with this access. Throws std::system_error.
    using Connect = std::function<Descriptor(const dataplane::Access&)>;

    /// Told once how the first attempt to subscribe went: with the reason, if it failed. It must
    /// not destroy the query. Attempts go on regardless.
    using Started = std::function<void(const std::string& error)>;

    RunningQuery(Loop& loop, const Config& config, CheckedQuery checked, Connect connect,
                 Started started);

    /// Publishes to the query's own input, for every reader of that stream.
    void publish_input(std::string_view body);
    bool can_publish() const { return port_ && !port_->is_backed_up(); }

    const CheckedQuery& checked() const { return checked_; }
    std::shared_ptr<const QueryFigures> figures() const { return figures_; }
    std::string_view state() const;
    const std::string& last_error() const { return last_error_; }

private:
    void connect();
    void disconnect(const std::string& reason);
    void serve_in(Duration delay);
    void serve();
    bool step(Time now);
    bool read();
    void decode(const StreamPort::Message& message);
    void skip(edge::query::Skip reason, std::uint64_t events, std::string_view why);

    Loop& loop_;
    const CheckedQuery checked_;
    const StreamAddress output_ = checked_.output();
    Connect connect_;
    Started started_;
    std::shared_ptr<QueryFigures> figures_;
    edge::query::Query query_;
    std::deque<edge::query::Event> unpushed_; // What is left of one frame.
    std::optional<StreamPort> port_;
    Timer timer_{loop_};
    bool is_subscribed_ = false;
    bool is_turn_due_ = false;
    std::string last_error_;
};

} // namespace trunkline::ctrl
