#pragma once

#include "base/time.hh"

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

namespace trunkline::nic::dpdk {

/// What a Schedule needs of a lane. The links live here, so scheduling allocates nothing.
struct Scheduled {
    explicit Scheduled(std::uint64_t lane_id) : id(lane_id) {}

    const std::uint64_t id;
    Time deadline = never;
    boost::intrusive::set_member_hook<> by_id;
    boost::intrusive::set_member_hook<> by_deadline;
    boost::intrusive::list_member_hook<> in_line;
};

/// One worker's lanes: by id, by deadline, and in line to send. No call visits an idle lane.
class Schedule {
public:
    /// False if the id is taken.
    bool add(Scheduled& lane) { return by_id_.insert(lane).second; }

    void remove(Scheduled& lane) {
        set_deadline(lane, never);
        if (lane.in_line.is_linked()) {
            line_.erase(line_.iterator_to(lane));
        }
        by_id_.erase(by_id_.iterator_to(lane));
    }

    Scheduled* find(std::uint64_t id) {
        const auto found = by_id_.find(id);
        return found == by_id_.end() ? nullptr : &*found;
    }

    Scheduled* any() { return by_id_.empty() ? nullptr : &*by_id_.begin(); }

    /// Puts the lane at the back of the line, unless it has a place already.
    void line_up(Scheduled& lane) {
        if (!lane.in_line.is_linked()) {
            line_.push_back(lane);
        }
    }

    Scheduled* first_in_line() { return line_.empty() ? nullptr : &line_.front(); }
    void end_turn() { line_.pop_front(); }
    bool has_line() const { return !line_.empty(); }

    void set_deadline(Scheduled& lane, Time deadline) {
        if (deadline == lane.deadline) {
            return;
        }
        if (lane.deadline != never) {
            by_deadline_.erase(by_deadline_.iterator_to(lane));
        }
        lane.deadline = deadline;
        if (deadline != never) {
            by_deadline_.insert(lane);
        }
    }

    Time next_deadline() const {
        return by_deadline_.empty() ? never : by_deadline_.begin()->deadline;
    }

    /// A lane whose deadline has come, which then has none.
    Scheduled* take_due(Time now) {
        if (next_deadline() > now) {
            return nullptr;
        }
        Scheduled& lane = *by_deadline_.begin();
        set_deadline(lane, never);
        return &lane;
    }

private:
    struct IdOf {
        using type = std::uint64_t;
        type operator()(const Scheduled& lane) const { return lane.id; }
    };
    struct DeadlineOf {
        using type = Time;
        type operator()(const Scheduled& lane) const { return lane.deadline; }
    };
    template <auto link>
    using Hook = boost::intrusive::member_hook<
        Scheduled, std::remove_reference_t<decltype(std::declval<Scheduled&>().*link)>, link>;

    boost::intrusive::set<Scheduled, Hook<&Scheduled::by_id>, boost::intrusive::key_of_value<IdOf>>
        by_id_;
    boost::intrusive::multiset<Scheduled, Hook<&Scheduled::by_deadline>,
                               boost::intrusive::key_of_value<DeadlineOf>>
        by_deadline_;
    boost::intrusive::list<Scheduled, Hook<&Scheduled::in_line>> line_;
};

} // namespace trunkline::nic::dpdk
