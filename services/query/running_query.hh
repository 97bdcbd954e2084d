#pragma once

#include "gateway/clients/local_client.hh"
#include "services/query/checked_query.hh"
#include "services/query/engine/query.hh"

namespace trunkline::gateway::query {

/// What one query has done. Its thread writes them, and any thread may read them.
struct QueryFigures {
    const std::string id;
    const std::string tenant;
    Counter events;
    Counter results;
    Counter gaps;
    Skips skips;
    Counter groups;
    Counter memory_bytes;
    Counter busy_ns;
};

/// Moves events from the data plane through a query, and its results back, in short turns on a
/// loop.
class RunningQuery {
public:
    /// Told once how the first attempt to subscribe went: with the reason, if it failed. It must
    /// not destroy the query. Attempts go on regardless.
    using Started = std::function<void(const std::string& error)>;

    RunningQuery(const Host& host, Loop& loop, CheckedQuery checked, Started started);

    /// Publishes to the query's own input, for every reader of that stream.
    void publish_input(std::string_view body);
    bool can_publish() const { return client_ && !client_->is_backed_up(); }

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
    void decode(const wire::Frame& frame);
    void publish(const StreamAddress& to, std::string_view body, const Event& lineage);
    void skip(Skip reason, std::uint64_t events, std::string_view why);

    const Host& host_;
    Loop& loop_;
    const CheckedQuery checked_;
    const StreamAddress output_ = checked_.output();

    Started started_;
    std::shared_ptr<QueryFigures> figures_;
    Query query_;
    std::deque<Event> unpushed_; // What is left of one frame.
    std::optional<LocalClient> client_;
    Timer timer_{loop_};
    bool is_subscribed_ = false;
    bool is_turn_due_ = false;
    std::string last_error_;
};

} // namespace trunkline::gateway::query
