#pragma once

#include "ctrl/net/backoff.hh"
#include "dataplane/forward/table.hh"

#include <map>

namespace trunkline::ctrl {

enum class Transport : std::uint8_t { uring, dpdk };

inline std::string_view name_of(Transport transport) {
    return transport == Transport::dpdk ? "dpdk" : "uring";
}

/// The lanes of one link, and on the dialling side which to dial next.
///
/// DPDK is tried first if both ends have it. When that fails the lanes go to io_uring, and one DPDK
/// lane is tried again from time to time. A new lane is up before the one it replaces is closed.
class LaneSet {
public:
    struct Lane {
        unsigned index;
        Transport transport;
        std::optional<dataplane::LaneRef> task; // None while it is being dialled.
        Time started_at{};
        bool is_up = false;
        bool is_closing = false;
    };
    /// By serial number.
    using Lanes = std::map<std::uint64_t, Lane>;

    /// There are always `base` lanes, and spares up to `limit` in all.
    LaneSet(unsigned base, unsigned limit, bool can_use_dpdk, Duration redial_max,
            std::uint64_t seed);

    /// On the dialling side. Lanes beyond `count` are closed.
    void want(unsigned count) { dial_up_to_ = std::clamp(count, base_, limit_); }

    /// Adds the lanes that should be dialled now, and returns their serial numbers. No lane leaves
    /// io_uring while this end's DPDK port is down.
    std::vector<std::uint64_t> plan_dials(Time now, bool is_port_up = true);

    /// On the accepting side. False if the dialler asks for more lanes than it may have.
    bool accept(std::uint64_t serial, unsigned index, Transport transport);

    void on_started(std::uint64_t serial, dataplane::LaneRef task, Time now);
    void on_up(std::uint64_t serial);
    void on_ended(std::uint64_t serial, Time now);

    struct Closure {
        dataplane::TaskId task;
        std::string_view reason;
    };
    /// Lanes that have been replaced, are no longer wanted, or are still silent after `patience`.
    /// Each is named once.
    std::vector<Closure> plan_closures(Time now, Duration patience);

    /// The base lanes by index, of which a missing one borrows another, and then the spares that
    /// are up. Empty if no base lane is up.
    std::vector<dataplane::LaneRef> table() const;

    /// The newest lane at that index that is up and not closing, or null.
    const Lane* serving(unsigned index) const;
    const Lanes& lanes() const { return lanes_; }
    std::optional<std::uint64_t> serial_of(dataplane::TaskId task) const;
    unsigned base() const { return base_; }
    unsigned limit() const { return limit_; }
    bool is_complete() const;
    bool has_dpdk_failed() const { return dpdk_retry_.failures() > 0; }

private:
    unsigned base_;
    unsigned limit_;
    std::optional<unsigned> dial_up_to_;
    bool can_use_dpdk_;
    Lanes lanes_;
    std::uint64_t last_serial_ = 0;
    Backoff redial_;
    Backoff dpdk_retry_;
};

} // namespace trunkline::ctrl
