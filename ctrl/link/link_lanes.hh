#pragma once

#include "ctrl/link/greeter.hh"
#include "ctrl/link/lane_set.hh"

namespace trunkline::dataplane {
class Lane;
}

namespace trunkline::ctrl {

class Link;

/// Carries out a LaneSet's plans: dials lanes, builds them, and hands them to their workers.
///
/// Every lane shakes hands on a kernel socket, so that no worker ever does. Its TLS session then
/// moves to io_uring on that socket, or to a DPDK stream whose ids it has just carried.
class LinkLanes {
public:
    struct Bytes {
        std::uint64_t sent = 0;
        std::uint64_t received = 0;
    };

    explicit LinkLanes(Link& link);

    void poll(Time now);
    void accept(const Greeting& greeting);
    void on_closed_by_peer(std::uint64_t serial);
    void close_all();

    /// False if the lane is not one of these.
    bool on_up(dataplane::TaskId task);

    const LaneSet& set() const { return set_; }
    Bytes bytes() const;
    const std::string& last_error() const { return last_error_; }

    /// Why the link is not on DPDK, where one end or both have it.
    std::string transport_note() const;

private:
    void dial(std::uint64_t serial);
    std::uint64_t new_dpdk_id(const LaneSet::Lane& lane) const;
    void start(std::uint64_t serial, const Greeting& greeting, std::uint64_t dpdk_id);
    void on_retired(std::uint64_t serial, const dataplane::Lane& lane);
    void on_ended(std::uint64_t serial, const std::string& reason);

    Link& link_;
    const Host& host_;
    LaneSet set_;
    std::map<std::uint64_t, const dataplane::Lane*> running_;
    Bytes retired_bytes_;
    std::string last_error_;
};

} // namespace trunkline::ctrl
