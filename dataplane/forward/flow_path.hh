#pragma once

#include "base/time.hh"
#include "dataplane/forward/congestion_window.hh"
#include "wire/bundle.hh"

#include <list>
#include <memory_resource>

namespace trunkline::dataplane {

/// What a flow's origin knows of one of its paths: what is on the way, and how it answers.
class FlowPath {
public:
    /// As the forwarding table describes it.
    struct Shape {
        bool has_relays = false;
        std::size_t weight = 1; // See CongestionWindow.
        Duration round_trip{};
    };

    /// What has become of one bundle on this path.
    struct Sending {
        std::uint64_t transmission = 0; // 0 while it waits to leave.
        Time left_at{};
        bool is_in_flight = false;
        std::uint8_t count = 0; // Stops at 2.
    };

    explicit FlowPath(std::pmr::memory_resource* memory) : stragglers_(memory) {}

    /// It leads another way now. Transmissions before `next` went the old one.
    void restart(const Shape& shape, std::uint64_t next);
    /// Nothing counts as on its way any more.
    void write_off();

    bool has_room() { return !window_ || window_->allows(in_flight_); }
    bool is_probe_due(Time now) const;

    void on_bundle(Sending& sending, std::size_t charge, std::uint64_t transmission, Time now);
    void on_probe(std::uint64_t transmission, Time now);
    /// Something waits for room on its lane, which a dead path never has again.
    void on_blocked(Time now) { asked_at_ = std::min(asked_at_, now); }

    // An acknowledgement that came over this path: begin_ack(), any of the next three, end_ack().
    void begin_ack(const wire::AckFields& ack, Time now);
    /// Takes a bundle out of flight.
    void land(Sending& sending, std::size_t charge);
    void lose(Sending& sending, std::size_t charge);
    /// The oldest bundle that it has yet to answer for.
    void awaits(const Sending& sending) { asked_at_ = std::min(asked_at_, sending.left_at); }
    void end_ack(std::uint64_t next_transmission);

    /// The destination has the bundle, perhaps by another path.
    void release(Sending& sending, std::size_t charge);
    /// The oldest bundle has been acknowledged. `is_last` if the flow holds no more.
    void on_progress(bool is_last);

    std::uint64_t seen() const { return seen_; }
    bool has_unanswered() const { return seen_ < last_transmission_; }
    /// Since when an answer has been awaited, or `never`.
    Time asked_at() const { return asked_at_; }
    Time answered_at() const { return answered_at_; }
    Time last_sent() const { return last_sent_; }
    Duration round_trip() const { return measured_ > Duration{} ? measured_ : shape_.round_trip; }

private:
    /// A bundle that has arrived another way, and still takes room on this path.
    struct Straggler {
        std::uint64_t transmission;
        std::size_t charge;
    };

    void on_sent(std::uint64_t transmission, Time now);
    void count_landed(std::size_t charge);

    Shape shape_;
    std::optional<CongestionWindow> window_; // Only with relays.
    CongestionWindow::Feedback feedback_;
    std::size_t in_flight_ = 0;
    std::pmr::list<Straggler> stragglers_; // The window bounds them.
    std::uint32_t marks_ = 0;

    std::uint64_t last_transmission_ = 0;
    std::uint64_t seen_ = 0;
    Time last_sent_{};
    Time asked_at_ = never;
    Time answered_at_{};
    unsigned probes_since_progress_ = 0;
    Duration measured_{};
    std::uint64_t timed_transmission_ = 0;
    Time timed_since_{};
};

} // namespace trunkline::dataplane
