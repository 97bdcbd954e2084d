#pragma once

#include "base/time.hh"
#include "services/tunnel/worker/segment.hh"

namespace trunkline::gateway::tunnel {

/// The near end accepted the connection, and the far end dialled the target.
enum class End : std::uint8_t { near, far };

/// How a connection ended. All but the first reset its socket.
enum class Ending : std::uint8_t {
    completed,    // Both directions were closed, and every byte passed on.
    socket_reset, // This end's socket failed.
    peer_reset,   // The other end said so.
    peer_lost,    // The other gateway stopped, restarted or was forgotten.
    outage,       // It had no route for too long.
    gap,          // Frames from it were lost.
    unanswered,   // The other end never spoke.
    malformed,    // It broke the protocol.
    removed,      // The tunnel was.
    not_allowed,  // The target is not in `tunnel_allow`.
    dial_failed,  // The target or the far gateway could not be reached.
    limit,        // There was no room for another.
    draining,     // This gateway is stopping.
    count
};
std::string_view name_of(Ending ending);

/// How the other end's gateway stands in the forwarding table.
enum class Path : std::uint8_t { absent, cut, routed };

/// What the windows of one worker's connections may add up to, beyond the least that each has.
class WindowBudget {
public:
    explicit WindowBudget(std::size_t bytes) : free_(bytes) {}

    /// Returns by how much a window may grow towards `wanted`. None grows past an eighth of what is
    /// free, so those that stall when they are large leave something for the next.
    std::size_t take(std::size_t window, std::size_t wanted);
    void give_back(std::size_t bytes) { free_ += bytes; }
    std::size_t free_bytes() const { return free_; }

private:
    std::size_t free_;
};

/// One end of a tunnelled connection, without its bytes: credit, half-close and reset. It is told
/// the time, and touches no socket.
///
/// An end sends only what the other has granted, and grants again what its socket has taken. So the
/// receiver can always take a segment, and a stalled socket holds up nothing but its own sender.
class Circuit {
public:
    struct Limits {
        std::size_t window_bytes;
        std::size_t segment_bytes;
        Duration opening; // Until the other end's first segment.
        Duration outage;
        Duration stall; // For which a socket may deliver nothing, and still count as slow.
    };

    Circuit(End end, const Limits& limits, WindowBudget& budget, Time now);

    /// False until frames would reach the other end. The near end speaks first.
    bool may_speak() const { return has_found_peer_ && (end_ == End::near || has_heard_); }

    // From the socket to the other end.
    bool is_reading() const { return !ending_ && fin_ == Fin::none; }
    std::size_t sendable() const;
    void on_socket_end() { fin_ = Fin::due; }

    /// True if a segment should leave even without data.
    bool has_news() const;

    /// `data_bytes` is at most sendable(). The caller fills in `connection`.
    SegmentHeader take_segment(std::size_t data_bytes);

    // From the other end to the socket.
    /// True if its data is to be written.
    bool on_segment(const SegmentHeader& segment);
    void on_written(std::size_t bytes);

    /// True once, when the socket has taken all that the other end will send.
    bool take_shutdown();

    /// Call it now and then while the socket has a backlog, with what the kernel says of that.
    void on_delivery(std::uint64_t acknowledged_bytes, bool has_backlog, Time now);

    /// True once the socket's peer has acknowledged all that the other end will send.
    bool has_delivered_all() const { return has_delivered_all_; }

    /// True while a reset would take nothing from a reader at the other end that makes progress.
    bool is_peer_settled() const { return is_peer_settled_; }

    void on_tick(Path path, Duration round_trip, Time now);
    void on_gap();

    /// The first ending is kept.
    void reset(Ending why);

    /// Once it is set, the socket is to be closed.
    std::optional<Ending> ending() const { return ending_; }

    /// True when the other end, too, needs nothing more.
    bool is_over() const { return ending_ && (!is_reset_due_ || (is_late_ && !may_speak())); }

    std::size_t window_bytes() const { return peer_credit_ + unwritten_ + ungranted_; }

private:
    enum class Fin : std::uint8_t { none, due, done };

    bool is_grant_due() const;
    std::size_t take_grant();
    std::size_t take_return();
    bool is_plausible(const SegmentHeader& segment) const;
    void end(Ending ending);
    void complete_if_closed();

    End end_;
    Limits limits_;
    WindowBudget& budget_;
    std::optional<Ending> ending_;
    bool is_reset_due_ = false;

    Time opened_at_;
    Time routed_at_;
    Time period_began_;
    Duration round_trip_{};
    bool has_found_peer_ = false;
    bool has_heard_ = false;
    bool is_late_ = false;

    std::uint32_t segments_sent_ = 0;
    std::size_t credit_ = window_bytes_min;
    std::size_t sent_in_period_ = 0;
    std::size_t credit_to_keep_ = 0; // 0 unless a return is due.
    Fin fin_ = Fin::none;

    std::uint32_t segments_received_ = 0;
    std::size_t peer_credit_ = window_bytes_min; // These three make up the window.
    std::size_t unwritten_ = 0;
    std::size_t ungranted_ = 0;
    std::size_t written_in_period_ = 0;
    std::size_t written_in_last_period_ = 0;
    bool should_grow_ = true; // The first grant also tells the other end that we are here.
    Fin peer_fin_ = Fin::none;

    std::uint64_t acknowledged_bytes_ = 0;
    Time stalls_at_ = never;
    bool has_delivered_all_ = false;
    bool is_settled_ = false;
    bool has_said_settled_ = false;
    bool is_peer_settled_ = false;
};

} // namespace trunkline::gateway::tunnel
