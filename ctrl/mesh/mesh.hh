#pragma once

#include "ctrl/mesh/local_interests.hh"
#include "dataplane/core/messages.hh"
#include "tls/identity.hh"

#include "link.pb.h"

#include <list>
#include <set>

namespace trunkline::ctrl {

/// What this gateway knows of the others: who they are, what they want and how they are reached.
/// From that it builds the workers' tables. It is told the time, and touches no socket.
class Mesh {
public:
    struct Settings {
        tls::Identity identity;
        unsigned workers;
        Duration unreachable_after;
        Duration session_wait;
        Duration subscribe_timeout;
    };

    class Output {
    public:
        virtual void send(const std::string& neighbour, const proto::LinkMessage& message) = 0;

        /// Answered by on_installed(), when every worker forwards by it.
        virtual void install(std::shared_ptr<const dataplane::ForwardingTable> table) = 0;
        virtual void confirm(unsigned worker, dataplane::SubscriptionKey key,
                             std::string unconfirmed) = 0;
        virtual void announce(const dataplane::Gap& gap) = 0;

    protected:
        ~Output() = default;
    };

    struct Node {
        tls::Identity identity;
        wire::RunId run = 0;
        bool is_linked = false;
        std::vector<dataplane::LaneRef> lanes;
        dataplane::Reach reach = dataplane::Reach::interrupted;
        Time no_route_since{};
        std::shared_ptr<dataplane::PeerTraffic> traffic;

        std::set<dataplane::Interest> interests;
        std::shared_ptr<const dataplane::InterestSet> interest_set; // Null when out of date.
        std::uint64_t version_received = 0; // Of its interests, on this link.
        std::uint64_t version_installing = 0;
        std::uint64_t version_installed = 0;
        std::uint64_t version_confirmed = 0; // Of ours.
    };

    Mesh(Settings settings, Output& output);

    void on_linked(const tls::Identity& peer, wire::RunId run, Time now);
    void on_unlinked(const std::string& peer, Time now);
    void on_lanes(const std::string& peer, std::vector<dataplane::LaneRef> lanes, Time now);

    /// False if the message is malformed.
    bool on_message(const std::string& peer, const proto::LinkMessage& message);

    void on_subscribed(unsigned worker, const dataplane::notice::Subscribed& subscribed, Time now);
    void on_unsubscribed(dataplane::SubscriptionKey key);
    void on_installed();

    /// Call it after any of the above, and every few milliseconds.
    void poll(Time now);

    const Node* find(const std::string& name) const;
    const std::map<std::string, Node>& nodes() const { return nodes_; }
    const LocalInterests& local_interests() const { return local_; }

    /// True once each of the two forwards by what the other wants.
    bool is_in_step(const std::string& peer) const;

private:
    struct Unconfirmed {
        dataplane::SubscriptionKey key;
        std::uint64_t version; // Of our interests.
        std::uint64_t table;   // The first that has it.
        Time deadline;
    };

    bool on_interests(Node& node, const proto::Interests& interests);
    void end_run(const std::string& name, bool lost_nothing);
    bool is_in_scope(std::string_view topic, const Node& node) const;
    void send_interests(const Node& node, const LocalInterests::Changes& changes, bool is_complete);
    void age(Node& node, Time now);
    void forget_oldest();
    void install_table();
    bool try_confirm(const Unconfirmed& subscription, Time now);

    Settings settings_;
    Output& output_;
    std::map<std::string, Node> nodes_;
    LocalInterests local_;
    std::uint64_t version_ = 1;
    std::list<Unconfirmed> unconfirmed_;
    bool is_table_stale_ = false;
    std::uint64_t tables_sent_ = 0;
    std::uint64_t tables_installed_ = 0;
};

} // namespace trunkline::ctrl
