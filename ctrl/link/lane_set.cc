#include "ctrl/link/lane_set.hh"

#include <cassert>
#include <ranges>

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

/// One that serves, one that replaces it, and some whose end the two sides have yet to agree on.
constexpr std::ptrdiff_t lanes_per_index_max = 4;

} // namespace

LaneSet::LaneSet(unsigned base, unsigned limit, bool can_use_dpdk, Duration redial_max,
                 std::uint64_t seed)
    : base_(base), limit_(limit), can_use_dpdk_(can_use_dpdk), redial_(50ms, redial_max, seed),
      dpdk_retry_(500ms, redial_max, seed + 1) {}

const LaneSet::Lane* LaneSet::serving(unsigned index) const {
    for (const Lane& lane : lanes_ | std::views::values | std::views::reverse) {
        if (lane.index == index && lane.is_up && !lane.is_closing) {
            return &lane;
        }
    }
    return nullptr;
}

std::vector<std::uint64_t> LaneSet::plan_dials(Time now, bool is_port_up) {
    std::vector<bool> is_coming(limit_);
    bool is_trying_dpdk = false;
    for (const auto& [serial, lane] : lanes_) {
        if (!lane.is_up) {
            assert(lane.index < limit_);
            is_coming[lane.index] = true;
            is_trying_dpdk |= lane.transport == Transport::dpdk;
        }
    }

    std::vector<std::uint64_t> dials;
    const bool dpdk_works = can_use_dpdk_ && !has_dpdk_failed();
    for (unsigned index = 0; index < dial_up_to_.value_or(base_) && redial_.is_due(now); ++index) {
        const Lane* current = serving(index);
        const bool may_upgrade =
            is_port_up && current != nullptr && current->transport == Transport::uring &&
            (dpdk_works || (can_use_dpdk_ && !is_trying_dpdk && dpdk_retry_.is_due(now)));
        if (!is_coming[index] && (current == nullptr || may_upgrade)) {
            const bool use_dpdk = dpdk_works || may_upgrade;
            is_trying_dpdk |= use_dpdk;
            lanes_.emplace(++last_serial_,
                           Lane{index, use_dpdk ? Transport::dpdk : Transport::uring});
            dials.push_back(last_serial_);
        }
    }
    return dials;
}

bool LaneSet::accept(std::uint64_t serial, unsigned index, Transport transport) {
    const auto rivals = std::ranges::count(lanes_ | std::views::values, index, &Lane::index);
    return index < limit_ && rivals < lanes_per_index_max &&
           (transport == Transport::uring || can_use_dpdk_) &&
           lanes_.emplace(serial, Lane{index, transport}).second;
}

void LaneSet::on_started(std::uint64_t serial, dataplane::LaneRef task, Time now) {
    Lane& lane = lanes_.at(serial);
    lane.task = task;
    lane.started_at = now;
}

void LaneSet::on_up(std::uint64_t serial) {
    Lane& lane = lanes_.at(serial);
    assert(lane.task); // table() names the task of each lane that is up.
    lane.is_up = true;
    redial_.reset();
    if (lane.transport == Transport::dpdk) {
        dpdk_retry_.reset();
    }
}

// Lanes tend to fail together, and that counts as one failure.
void LaneSet::on_ended(std::uint64_t serial, Time now) {
    assert(lanes_.contains(serial));
    const Lane lane = lanes_.extract(serial).mapped();
    if (lane.is_up && lane.is_closing) {
        return;
    }
    Backoff& backoff = lane.transport == Transport::dpdk && lane.task ? dpdk_retry_ : redial_;
    if (backoff.is_due(now)) {
        backoff.fail(now);
    }
}

std::vector<LaneSet::Closure> LaneSet::plan_closures(Time now, Duration patience) {
    std::vector<Closure> closures;
    for (auto& [serial, lane] : lanes_) {
        if (!lane.task || lane.is_closing) {
            continue;
        }
        if (lane.is_up && serving(lane.index) != &lane) {
            closures.push_back({lane.task->id, "replaced"});
            lane.is_closing = true;
        } else if (lane.is_up && lane.index >= dial_up_to_.value_or(limit_)) {
            closures.push_back({lane.task->id, "no longer needed"});
            lane.is_closing = true;
        } else if (!lane.is_up && lane.transport == Transport::dpdk &&
                   now - lane.started_at > patience) {
            closures.push_back({lane.task->id, "nothing came through"});
            lane.is_closing = true;
        }
    }
    return closures;
}

std::vector<dataplane::LaneRef> LaneSet::table() const {
    std::vector<dataplane::LaneRef> up;
    for (unsigned index = 0; index < base_; ++index) {
        if (const Lane* lane = serving(index)) {
            up.push_back(*lane->task);
        }
    }
    std::vector<dataplane::LaneRef> table;
    for (unsigned index = 0; index < limit_ && !up.empty(); ++index) {
        if (const Lane* lane = serving(index)) {
            table.push_back(*lane->task);
        } else if (index < base_) {
            table.push_back(up[index % up.size()]);
        }
    }
    return table;
}

std::optional<std::uint64_t> LaneSet::serial_of(dataplane::TaskId task) const {
    for (const auto& [serial, lane] : lanes_) {
        if (lane.task && lane.task->id == task) {
            return serial;
        }
    }
    return std::nullopt;
}

bool LaneSet::is_complete() const {
    return std::ranges::all_of(std::views::iota(0U, base_),
                               [this](unsigned index) { return serving(index) != nullptr; });
}

} // namespace trunkline::ctrl
