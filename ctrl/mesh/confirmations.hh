#pragma once

#include "ctrl/mesh/peers.hh"
#include "ctrl/store/durables.hh"

#include <list>

namespace trunkline::ctrl {

/// Makes `subscribe` wait until every gateway in reach forwards by the new subscription. Each tells
/// the subscriber's gateway which version of its interests all its workers have.
class Confirmations {
public:
    Confirmations(const Self& self, const Directory& directory, const Router& router,
                  const Peers& peers, const LocalInterests& local, const Durables& durables,
                  MessageRouter& message_router, MeshOutput& output)
        : self_(self), directory_(directory), router_(router), peers_(peers), local_(local),
          durables_(durables), message_router_(message_router), output_(output) {}

    void add(dataplane::SubscriptionKey key);
    void remove(dataplane::SubscriptionKey key);

    /// A table with all that is in force is on its way to the workers; and then, it has arrived.
    void on_table_sent(std::uint64_t serial, Time now);
    void on_table_installed();

    void on_routed(const proto::RoutedMessage& routed);
    void poll(Time now);

    /// True if each of the two has the other's interests, ours from `own_version` on.
    bool is_in_step(RunId run, std::uint64_t own_version) const;

private:
    enum class Stage : std::uint8_t { added, sent, installed };
    struct Pending {
        dataplane::SubscriptionKey key;
        Time sent_at{};
        Stage stage = Stage::added;
        std::uint64_t version = 0; // The first of our interests that has it.
    };
    struct Versions {
        std::uint64_t installed = 0; // Of theirs, here.
        std::uint64_t confirmed = 0; // Of ours, there.
        Time next_ask = never;
    };

    void ask_laggards(Time now);
    bool try_confirm(const Pending& pending, Time now);

    const Self& self_;
    const Directory& directory_;
    const Router& router_;
    const Peers& peers_;
    const LocalInterests& local_;
    const Durables& durables_;
    MessageRouter& message_router_;
    MeshOutput& output_;
    std::list<Pending> pending_;
    std::map<RunId, Versions> versions_;
};

} // namespace trunkline::ctrl
