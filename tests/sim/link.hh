#pragma once

#include "ctrl/link/keepalive.hh"
#include "ctrl/link/lane_set.hh"
#include "ctrl/mesh/mesh.hh"
#include "dataplane/forward/lane.hh"
#include "tests/sim/network.hh"

namespace trunkline::sim {

class Gateway;

/// One end of a link. It does what ctrl::Link does, without sockets or handshakes.
class Link {
public:
    Link(Gateway& own, const ctrl::Neighbour& neighbour, Cable& cable,
         std::unique_ptr<Stream> control);

    /// Takes what has come, and dials and closes lanes.
    void serve();

    /// Sends. Returns when it next needs to.
    Time drive();

    void send(const proto::LinkMessage& message);
    void want_lanes(unsigned count);
    void close() { is_closed_ = true; }
    void close_lanes();

    void on_lane_up(dataplane::TaskId task);
    void on_lane_retired(dataplane::TaskId task);

    bool is_closed() const { return is_closed_; }
    bool is_quiet() const { return running_.empty(); }
    routing::LaneTotals totals() const;
    const ctrl::Neighbour& neighbour() const { return neighbour_; }

    /// Null once the other end is gone.
    std::weak_ptr<Link> far_end;

private:
    struct Running {
        std::unique_ptr<dataplane::Lane> lane;
        Stream* stream;
    };

    void write(const proto::LinkMessage& message);
    void receive();
    void on_message(const proto::LinkMessage& message);
    void dial_lanes();
    void start_lane(std::uint64_t serial, std::unique_ptr<Stream> stream);
    void tell_of_lanes();

    Gateway& own_;
    ctrl::Neighbour neighbour_;
    Cable& cable_;
    std::unique_ptr<Stream> control_;
    std::string unsent_;
    std::string unparsed_;
    ctrl::Keepalive keepalive_;
    Time next_dial_{};
    bool is_closed_ = false;

    ctrl::LaneSet lanes_;
    std::map<std::uint64_t, Running> running_;
    routing::LaneTotals retired_;
    unsigned wanted_here_ = 0;
    unsigned wanted_there_ = 0;
};

} // namespace trunkline::sim
