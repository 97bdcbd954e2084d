#pragma once

#include "ctrl/mesh/confirmations.hh"
#include "ctrl/mesh/departures.hh"
#include "ctrl/mesh/hold_book.hh"
#include "ctrl/mesh/inference.hh"
#include "ctrl/mesh/spares.hh"
#include "ctrl/store/peer_memory.hh"

namespace trunkline::ctrl {

/// The control core's routing loop: measure, advertise, compute, and hand the workers a table.
class Mesh {
public:
    Mesh(Self self, MeshOutput& output) : self_(std::move(self)), output_(output) {}

    /// Before any link or poll.
    void restore(const Recollection& recollection);
    void on_store(const storage::Summary& summary);

    /// The config has been reloaded.
    void reconfigure(Time now);

    void on_linked(const Neighbour& neighbour, Time now);
    void on_unlinked(RunId neighbour);

    /// As LaneSet::table() gives them.
    void on_lanes(RunId neighbour, std::vector<dataplane::LaneRef> lanes);
    void on_echo(const dataplane::notice::Echoed& echoed) { edges_.on_echo(echoed); }

    /// False if the message is malformed.
    bool on_message(RunId neighbour, const proto::LinkMessage& message, Time now);

    /// `filter` is the text of the notice's buffer.
    void on_subscribed(unsigned worker, const dataplane::notice::Subscribed& subscribed,
                       std::string_view filter);
    void on_unsubscribed(dataplane::SubscriptionKey key);
    void on_filled(const dataplane::notice::Filled& filled) {
        holds_.set(filled.key, filled.depth);
    }
    void on_published(const dataplane::notice::Published& published);
    void on_installed();

    /// Call it soon after any of the above, and by the time that it returns.
    Time poll(Time now);

    struct PingResult {
        std::string error; // If it is set, nothing else is.
        Duration round_trip{};
        std::vector<std::string> hops;
    };
    void ping(const std::string& name, Time now, const std::function<void(PingResult)>& done);

    /// True once frames can go to a neighbour, and each of the two knows what the other wants.
    bool is_in_step(RunId neighbour) const;

    /// True once a gateway has confirmed any version of our interests.
    bool is_known_to(RunId run) const { return confirmations_.is_in_step(run, 1); }

    /// True from the start until it knows what the gateways in reach want, for `subscribe_timeout`
    /// at most. Meanwhile a frame would miss subscribers, and a subscription would miss frames.
    bool is_joining() const { return is_joining_; }

    const Self& self() const { return self_; }
    const Edges& edges() const { return edges_; }
    const Directory& directory() const { return directory_; }
    const MessageRouter& message_router() const { return message_router_; }
    const Router& router() const { return router_; }
    const Peers& peers() const { return peers_; }
    const Spares& spares() const { return spares_; }
    const Inference& inference() const { return inference_; }
    const LocalInterests& local_interests() const { return local_; }
    Departures& departures() { return departures_; }
    Durables& durables() { return durables_; }
    const Durables& durables() const { return durables_; }
    PeerMemory& memory() { return memory_; }

    /// A run's node id, or "?" if it is not known.
    std::string name_of(RunId run) const;
    std::vector<std::string> names_of(std::span<const RunId> runs) const;

private:
    void route(Time now);
    void install_table(Time now);
    void tell_durables_of_crash();
    bool has_joined(Time now);

    const Self self_;
    MeshOutput& output_;
    const std::function<void()> mark_stale_ = [this] { is_table_stale_ = true; };
    LocalInterests local_{self_.config.workers, output_, mark_stale_,
                          [this](dataplane::SubscriptionKey key) { durables_.open(key); }};
    Durables durables_{self_.config.workers, local_, output_, mark_stale_};
    Edges edges_{self_, output_};
    Directory directory_{self_, edges_, output_};
    Advertiser advertiser_{self_, edges_, directory_};
    MessageRouter message_router_{self_, edges_, output_};
    Router router_{self_, edges_, directory_, message_router_};
    Peers peers_{self_, edges_, directory_, router_, message_router_, output_};
    Spares spares_{self_, directory_, message_router_};
    Confirmations confirmations_{self_,  directory_, router_,         peers_,
                                 local_, durables_,  message_router_, output_};
    PeerMemory memory_{self_, edges_, directory_, peers_, advertiser_, output_};
    HoldBook holds_{self_, local_, durables_, directory_, peers_, output_, mark_stale_};
    Departures departures_{directory_, router_, peers_, advertiser_, output_};
    Inference inference_{self_, edges_, directory_, router_, output_};

    std::map<RunId, std::uint64_t> version_when_linked_;
    std::vector<RunId> hops_with_data_;
    std::uint64_t tables_made_ = 0;
    Time next_routing_{};
    Time join_by_ = never;
    enum class Crash : std::uint8_t { untold, being_told, none };
    Crash crash_ = Crash::none; // Of the last run.
    bool is_joining_ = true;
    bool is_table_stale_ = false;
    bool is_installing_ = false;
};

} // namespace trunkline::ctrl
