#include "services/tunnel/worker/circuit.hh"

#include <algorithm>
#include <array>
#include <utility>

namespace trunkline::gateway::tunnel {
namespace {

/// A window holds no more than a connection moves in this time. That bounds the queue that it can
/// build on a slow path, and brings back what an idle one was granted.
constexpr Duration period = std::chrono::seconds(1);

/// Granted before a connection has shown its rate, if the budget allows.
constexpr std::size_t opening_window_bytes = 256 * kib;

constexpr std::size_t grants_per_window = 4;

/// Enough to keep both workers busy, and a gigabyte a second on the way between them. More would
/// only queue, and push the bytes out of the caches.
std::size_t window_for(Duration round_trip) {
    return mib + round_trip / std::chrono::nanoseconds(1);
}

} // namespace

std::string_view name_of(Ending ending) {
    constexpr std::array names{"completed", "socket_reset", "peer_reset",  "peer_lost",
                               "outage",    "gap",          "unanswered",  "malformed",
                               "removed",   "not_allowed",  "dial_failed", "limit",
                               "draining"};
    static_assert(names.size() == static_cast<std::size_t>(Ending::count));
    return names[static_cast<std::size_t>(ending)];
}

std::size_t WindowBudget::take(std::size_t window, std::size_t wanted) {
    const std::size_t more = std::max(std::min(wanted, free_ / 8), window) - window;
    free_ -= more;
    return more;
}

Circuit::Circuit(End end, const Limits& limits, WindowBudget& budget, Time now)
    : end_(end), limits_(limits), budget_(budget), opened_at_(now), routed_at_(now),
      period_began_(now) {}

std::size_t Circuit::sendable() const {
    return may_speak() && is_reading() ? std::min(credit_, limits_.segment_bytes) : 0;
}

bool Circuit::is_grant_due() const {
    return (should_grow_ && unwritten_ == 0) ||
           (peer_fin_ == Fin::none && ungranted_ * grants_per_window >= window_bytes());
}

bool Circuit::has_news() const {
    return may_speak() && (ending_ ? is_reset_due_
                                   : fin_ == Fin::due || credit_to_keep_ > 0 || is_grant_due() ||
                                         is_settled_ != has_said_settled_);
}

SegmentHeader Circuit::take_segment(std::size_t data_bytes) {
    SegmentHeader segment{.number = segments_sent_++,
                          .data_bytes = static_cast<std::uint32_t>(data_bytes)};
    if (ending_) {
        is_reset_due_ = false;
        segment.flags = SegmentHeader::reset;
        return segment;
    }
    credit_ -= data_bytes;
    sent_in_period_ += data_bytes;
    segment.granted = static_cast<std::uint32_t>(take_grant());
    segment.returned = static_cast<std::uint32_t>(take_return());
    if (fin_ == Fin::due) {
        fin_ = Fin::done;
        segment.flags = SegmentHeader::fin;
        complete_if_closed();
    } else if (data_bytes > 0 && credit_ == 0) {
        segment.flags = SegmentHeader::starved;
    }
    has_said_settled_ = is_settled_;
    if (is_settled_) {
        segment.flags |= SegmentHeader::settled;
    }
    return segment;
}

// The window doubles when it was what held the sender back, and not our socket.
std::size_t Circuit::take_grant() {
    const std::size_t window = window_bytes();
    const std::size_t moved =
        std::max({opening_window_bytes, written_in_period_, written_in_last_period_});
    const std::size_t ceiling = std::min({moved, window_for(round_trip_), limits_.window_bytes});
    if (window > 2 * ceiling) {
        const std::size_t withheld = std::min(ungranted_, window - ceiling);
        ungranted_ -= withheld;
        budget_.give_back(withheld);
    } else if (should_grow_ && unwritten_ == 0) {
        ungranted_ +=
            budget_.take(window, std::min(std::max(2 * window, opening_window_bytes), ceiling));
    }
    should_grow_ = false;
    peer_credit_ += ungranted_;
    return std::exchange(ungranted_, 0);
}

std::size_t Circuit::take_return() {
    const std::size_t keep = std::exchange(credit_to_keep_, 0);
    return keep > 0 && credit_ > keep ? std::exchange(credit_, keep) - keep : 0;
}

bool Circuit::is_plausible(const SegmentHeader& segment) const {
    const std::size_t kept = segment.returned > 0 ? window_bytes_min : 0;
    const bool goes_on = segment.data_bytes > 0 || segment.has(SegmentHeader::fin);
    return std::size_t{segment.data_bytes} + segment.returned + kept <= peer_credit_ &&
           (peer_fin_ == Fin::none || !goes_on);
}

bool Circuit::on_segment(const SegmentHeader& segment) {
    has_heard_ = true;
    if (segment.has(SegmentHeader::reset)) {
        reset(Ending::peer_reset);
        is_reset_due_ = false;
    } else if (segment.number != segments_received_++) {
        reset(Ending::gap);
    } else if (!is_plausible(segment)) {
        reset(Ending::malformed);
    }
    if (ending_) {
        return false;
    }
    is_peer_settled_ = segment.has(SegmentHeader::settled);
    credit_ += segment.granted;
    peer_credit_ -= segment.data_bytes + segment.returned;
    budget_.give_back(segment.returned);
    should_grow_ |= segment.has(SegmentHeader::starved) && unwritten_ == 0;
    unwritten_ += segment.data_bytes;
    if (segment.has(SegmentHeader::fin)) {
        peer_fin_ = Fin::due;
    }
    return true;
}

void Circuit::on_written(std::size_t bytes) {
    unwritten_ -= bytes;
    ungranted_ += bytes;
    written_in_period_ += bytes;
}

bool Circuit::take_shutdown() {
    if (ending_ || peer_fin_ != Fin::due || unwritten_ > 0) {
        return false;
    }
    peer_fin_ = Fin::done;
    complete_if_closed();
    return true;
}

void Circuit::on_delivery(std::uint64_t acknowledged_bytes, bool has_backlog, Time now) {
    const bool has_moved =
        std::exchange(acknowledged_bytes_, acknowledged_bytes) != acknowledged_bytes;
    if (!has_backlog) {
        stalls_at_ = never;
    } else if (has_moved || stalls_at_ == never) {
        stalls_at_ = now + limits_.stall;
    }
    has_delivered_all_ = !has_backlog && peer_fin_ == Fin::done;
    is_settled_ = has_delivered_all_ || now >= stalls_at_;
}

void Circuit::complete_if_closed() {
    if (fin_ == Fin::done && peer_fin_ == Fin::done) {
        end(Ending::completed);
    }
}

void Circuit::on_tick(Path path, Duration round_trip, Time now) {
    round_trip_ = round_trip;
    if (path == Path::absent && has_found_peer_) {
        reset(Ending::peer_lost);
    } else if (path == Path::cut && now - routed_at_ >= limits_.outage) {
        reset(Ending::outage);
    }
    has_found_peer_ |= path != Path::absent;
    routed_at_ = path == Path::routed ? now : routed_at_;
    is_late_ = now - opened_at_ >= limits_.opening;
    if (is_late_ && !(has_heard_ && has_found_peer_)) {
        reset(Ending::unanswered);
    }
    if (now - period_began_ >= period) {
        period_began_ = now;
        written_in_last_period_ = std::exchange(written_in_period_, 0);
        const std::size_t keep = std::max(std::exchange(sent_in_period_, 0), window_bytes_min);
        credit_to_keep_ = credit_ > 2 * keep ? keep : 0;
    }
}

// A gap names a gateway, not a connection, and what it took may have been this one's last segment.
// One that has heard nothing yet is left to its numbers and its deadline: the gap is likely older.
void Circuit::on_gap() {
    if (has_heard_) {
        reset(Ending::gap);
    }
}

void Circuit::reset(Ending why) {
    if (!ending_) {
        is_reset_due_ = true;
        end(why);
    }
}

void Circuit::end(Ending ending) {
    ending_ = ending;
    budget_.give_back(window_bytes() - window_bytes_min);
}

} // namespace trunkline::gateway::tunnel
