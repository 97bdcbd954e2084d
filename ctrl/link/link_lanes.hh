#pragma once

#include "ctrl/link/lane_set.hh"
#include "ctrl/link/link_opener.hh"
#include "routing/link_metrics.hh"

namespace trunkline::dataplane {
class Lane;
}

namespace trunkline::ctrl {

class Link;

/// Carries out a LaneSet's plans: dials lanes, builds them, and hands them to their workers.
///
/// Every lane shakes hands on a kernel socket, so that no worker ever does. Its TLS session then
/// moves to io_uring on that socket, or gives ids and keys to a DPDK stream and ends.
class LinkLanes {
public:
    struct Totals : routing::LaneTotals {
        std::uint64_t key_updates = 0;

        Totals& operator+=(const Totals& other) {
            LaneTotals::operator+=(other);
            key_updates += other.key_updates;
            return *this;
        }
    };

    explicit LinkLanes(Link& link);

    void poll(Time now);
    void accept(const OpenedConnection& opened);
    void on_closed_by_peer(std::uint64_t serial);
    void close_all();

    /// The link has as many lanes as the end that wants more.
    void want(unsigned count);
    void on_wanted_by_peer(unsigned count) { wanted_by_peer_ = count; }
    unsigned wanted() const;

    /// False if the lane is not one of these.
    bool on_up(dataplane::TaskId task);

    const LaneSet& set() const { return set_; }
    Totals totals() const;
    const std::string& last_error() const { return last_error_; }

    /// Names the lanes that are wedged, or are being rebuilt.
    std::vector<std::string> faults(Time now) const;

    /// Whether both ends have a DPDK port, and yet a lane is on io_uring.
    bool has_fallen_back() const;

    /// Why the link is not on DPDK, where one end or both have it.
    std::string transport_note() const;

private:
    struct Running {
        const dataplane::Lane* lane;
        const Counter* key_updates;

        Totals totals() const;
    };

    void dial(std::uint64_t serial);
    std::uint64_t new_dpdk_id(const LaneSet::Lane& lane) const;
    void start(std::uint64_t serial, const OpenedConnection& opened, std::uint64_t dpdk_id);
    void on_retired(std::uint64_t serial);
    void retire(const Running& running);
    void on_ended(std::uint64_t serial, const std::string& reason);

    Link& link_;
    const Host& host_;
    LaneSet set_;
    std::map<std::uint64_t, Running> running_;
    Totals retired_;
    unsigned wanted_here_ = 0;
    unsigned wanted_by_peer_ = 0;
    std::string last_error_;
    Time complete_by_;
};

} // namespace trunkline::ctrl
