#pragma once

// The mesh's logic is told the time and touches no socket. This is all that it has around it.

#include "ctrl/config.hh"
#include "dataplane/commands.hh"
#include "routing/link_metrics.hh"
#include "tls/identity.hh"

#include "ctrl/topic_set.hh"
#include "link.pb.h"

namespace trunkline::storage {
class Store;
}

namespace trunkline::ctrl {

using wire::RunId;

/// Stands for a gateway between two of its runs. A real run's number is odd.
inline RunId ended_run_of(RunId run) {
    return (run & ~RunId{1}) | 2U;
}

/// This gateway, as the parts of the mesh see it.
struct Self {
    const Config& config;
    tls::Identity identity;
    RunId run;
    std::vector<HostPort> addresses; // Where others may dial us.
    TopicSet earlier_topics;         // Of earlier runs that did not stop cleanly.
};

/// How far a gateway has got with stopping, as its advertisements say.
enum class Leaving : std::uint8_t { no, draining, closing };

inline Leaving leaving_of(const proto::Advert& advert) {
    return advert.is_closing()    ? Leaving::closing
           : advert.is_draining() ? Leaving::draining
                                  : Leaving::no;
}

/// A gateway at the other end of a link whose control connections are open.
struct Neighbour {
    tls::Identity identity;
    RunId run;
    unsigned base_lanes; // What its shards and ours call for. The tuner adds to it.
    unsigned lanes_max;
    bool was_dialled = false;
    bool is_inferred = false;
    bool is_metered = false;
};

/// Work that is too slow for the control core.
struct Compilation {
    dataplane::TenantId tenant;
    std::weak_ptr<const void> owner; // Once it is gone, neither function is started.
    std::function<void()> work;      // On another thread.
    std::function<void()> done;      // Here.
    bool is_quick = false; // It takes a millisecond at most, and waits for none that is slow.
};

/// How the mesh acts on links and workers. ControlCore and the simulator implement it. No method
/// calls back into the mesh before it returns.
class MeshOutput {
public:
    using Results = std::function<void(std::span<const dataplane::Command>)>;

    using StoreWork = std::function<void(storage::Store& store)>;
    using StoreDone = std::function<void(const std::string& error)>;

    /// Messages of one kind stay in order, except routed messages on lanes.
    virtual void send(RunId neighbour, const proto::LinkMessage& message) = 0;
    virtual routing::LaneTotals totals(RunId neighbour) = 0;
    virtual void want_lanes(RunId neighbour, unsigned count) = 0;
    virtual void hang_up(RunId neighbour, const std::string& reason) = 0;

    /// Opens an inferred link, if that run answers there. Success shows as Mesh::on_linked().
    virtual void dial(const HostPort& address, RunId expected) = 0;

    /// Each worker carries out its commands in order. An Echo is answered by Mesh::on_echo().
    virtual void send_to_worker(unsigned worker, dataplane::Command command) = 0;

    /// `done` gets what has come back from every worker.
    virtual void broadcast(const dataplane::Command& command, Results done) = 0;

    /// Answered by Mesh::on_installed(), when every worker forwards by it.
    virtual void install(std::shared_ptr<const dataplane::ForwardingTable> table) = 0;

    virtual void compile(Compilation compilation) = 0;

    /// `work` runs on the store's thread, behind what the workers have asked of it so far. `done`
    /// runs here, after Mesh::on_store() has had the result.
    virtual void use_store(StoreWork work, StoreDone done) = 0;

    /// A routed message for this gateway that is not about routes or subscriptions.
    virtual void on_routed(proto::RoutedMessage routed) = 0;

    /// True while a link is being set up, or one that is expected has yet to be tried.
    virtual bool awaits_links() = 0;

    /// For the first frame that a client publishes on a topic, as in a TopicSet.
    virtual void on_published(std::uint64_t topic) = 0;

    /// Why access rules keep a client from such a subscription, or nothing.
    virtual std::string refusal_of(dataplane::TaskId /*client*/,
                                   const dataplane::Interest& /*interest*/) {
        return {};
    }

    /// Ours, or a newer one of another gateway.
    virtual void on_advert(const proto::Advert& advert) = 0;

protected:
    ~MeshOutput() = default;
};

} // namespace trunkline::ctrl
