#pragma once

#include "ctrl/link/link.hh"
#include "ctrl/link/neighbour_file.hh"
#include "ctrl/mesh/mesh.hh"
#include "ctrl/status.hh"

#include <list>

namespace trunkline::ctrl {

/// Keeps one link to each peer: dials the configured addresses, accepts the others' dials, and
/// tells the mesh what comes and goes.
class Links final : private LinkObserver {
public:
    /// `on_change` asks for a poll() soon.
    Links(const Host& host, Mesh& mesh, const std::filesystem::path& state_dir,
          std::function<void()> on_change);

    /// After a reload: dials the peers that are listed now, and closes the links to those that no
    /// longer are, or are no longer trusted.
    void reconfigure();

    /// Returns when the next dial is due.
    Time poll(Time now);
    void on_lane_up(dataplane::TaskId task);

    /// True while a link is being set up, a configured address has yet to answer or fail, or a
    /// neighbour of the last run has yet to return.
    bool awaits_any() const;

    /// Null unless the mesh has been told of it.
    Link* ready_link(RunId neighbour) const;

    /// Who is at the other end, if the task is a lane.
    std::optional<RunId> neighbour_on(dataplane::TaskId task) const;

    /// One attempt, which is given up unless that run answers with the certificate of its name.
    void dial_inferred(const HostPort& address, RunId expected);

    void say_goodbye(bool lost_nothing);
    void describe(Status& status, Time now) const;
    void check_health(Health& health, Time now) const;

private:
    /// A configured address.
    struct Dial {
        HostPort target;
        Backoff backoff;
        std::uint64_t link = 0; // The one being dialled, or open.
        std::string peer;       // Who answered last.
        std::string last_error;
    };
    /// A gateway that we have, or have had, a link to.
    struct Peer {
        Link* link = nullptr;
        Time linked_at{};
        std::uint64_t lost_link = 0;
        std::string last_error;
        LinkLanes::Totals earlier;
        bool was_configured = false; // At either end. Others are forgotten when their link closes.
    };

    void list_dials();
    void drop(const Dial& dial);
    void start_dial(Dial& dial);
    void fail_dial(Dial& dial, const std::string& error);
    void on_accepted(const OpenedConnection& opened);
    std::string fault_in(const OpenedConnection& opened) const;
    void open(std::uint64_t id, const OpenedConnection& opened, Link::Origin origin);
    Link* link_to(const std::string& peer) const;
    bool is_satisfied(const Dial& dial) const;
    Status::Link describe(const std::string& name, const Peer& peer) const;

    bool should_adopt(const Link& link, std::uint64_t peer_lost_link) override;
    void on_adopted(Link& link) override;
    void on_ready(Link& link) override;
    void on_message(Link& link, const proto::LinkMessage& message) override;
    void on_lanes_changed(Link& link) override;
    void on_closed(Link& link) override;

    const Host& host_;
    Mesh& mesh_;
    std::function<void()> on_change_;
    LinkOpener opener_;
    NeighbourFile neighbours_;
    std::list<Dial> dials_;
    std::map<std::uint64_t, std::shared_ptr<Link>> links_;
    std::map<std::string, Peer> peers_;
    std::map<RunId, Link*> ready_;
};

} // namespace trunkline::ctrl
