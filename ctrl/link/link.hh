#pragma once

#include "ctrl/link/keepalive.hh"
#include "ctrl/link/link_lanes.hh"
#include "ctrl/link/link_opener.hh"

namespace trunkline::ctrl {

class Link;

/// What a Link reports to its owner.
class LinkObserver {
public:
    /// For the gateway that decides: whether to keep this link to its peer.
    virtual bool should_adopt(const Link& link, std::uint64_t peer_lost_link) = 0;
    virtual void on_adopted(Link& link) = 0;

    /// The RPC connection is open.
    virtual void on_ready(Link& link) = 0;
    virtual void on_message(Link& link, const proto::LinkMessage& message) = 0;
    virtual void on_lanes_changed(Link& link) = 0;
    virtual void on_closed(Link& link) = 0;

protected:
    ~LinkObserver() = default;
};

/// A link to another gateway: a liveness connection, an RPC connection and lanes. The side that
/// dialled the first dials all the rest, to the same address.
class Link : public std::enable_shared_from_this<Link> {
public:
    enum class State : std::uint8_t { offered, adopted, ready, closed };

    /// How a link came about. `target` is set if we dialled.
    struct Origin {
        std::optional<HostPort> target;
        bool is_inferred = false;
    };

    Link(const Host& host, LinkOpener& opener, LinkObserver& observer, std::uint64_t id,
         const OpenedConnection& liveness, Origin origin);

    /// What a gateway says of itself when it opens a link.
    static proto::Hello opening_hello(const Host& host, std::uint64_t id);

    void start(std::uint64_t lost_link);
    void poll(Time now);
    void close(const std::string& reason);
    void close_at_next_poll(const std::string& reason) { close_reason_ = reason; }

    /// Closes it if a reload has put out a certificate or CA that any of its connections came with.
    void close_if_distrusted();
    /// Its lanes were agreed on for the old value, so it must be dialled again.
    void close_if_metering_differs();

    /// For a later connection that the peer has dialled.
    void accept(const OpenedConnection& opened);

    void send(const proto::LinkMessage& message);
    void say_goodbye(bool lost_nothing);

    std::uint64_t id() const { return id_; }
    State state() const { return state_; }
    bool was_adopted() const { return was_adopted_; }
    const tls::Identity& peer() const { return peer_; }
    const std::string& address() const { return liveness_->address(); }
    const std::optional<HostPort>& target() const { return origin_.target; }
    bool is_inferred() const { return origin_.is_inferred; }
    wire::RunId peer_run() const { return peer_hello_.run(); }
    const std::string& close_reason() const { return close_reason_; }
    std::optional<Duration> round_trip() const { return keepalive_.round_trip(); }
    bool is_metered() const { return is_metered_here_ || peer_hello_.is_metered(); }
    LinkLanes& lanes() { return lanes_; }
    const LinkLanes& lanes() const { return lanes_; }

private:
    friend class LinkLanes;

    bool we_decide() const { return host_.identity.node() < peer_.node(); }
    void listen(Connection& connection, void (Link::*on_message)(const proto::LinkMessage&));
    void on_liveness_message(const proto::LinkMessage& message);
    void on_rpc_message(const proto::LinkMessage& message) { observer_.on_message(*this, message); }
    void tune(const Connection& connection) const;
    void note_cert_chain(const OpenedConnection& opened);
    void conclude(bool is_adopted);
    void open_rpc(std::shared_ptr<Connection> connection);

    /// Dials a further connection. `done` runs only while the link is open.
    void dial(proto::Hello hello, LinkOpener::Done done);

    const Host& host_;
    LinkOpener& opener_;
    LinkObserver& observer_;
    std::uint64_t id_;
    tls::Identity peer_;
    std::vector<tls::CertChain> cert_chains_; // A peer's certificate can be replaced under a link.
    proto::Hello peer_hello_;
    Origin origin_;
    bool is_metered_here_ = host_.config.meters(peer_.node());
    std::shared_ptr<Connection> liveness_;
    std::shared_ptr<Connection> rpc_;
    LinkLanes lanes_;

    State state_ = State::offered;
    bool was_adopted_ = false;
    std::string close_reason_;
    Time opened_at_;
    Keepalive keepalive_{{host_.config.link_timeout, origin_.target.has_value(), is_metered()}};
};

} // namespace trunkline::ctrl
