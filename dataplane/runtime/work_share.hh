#pragma once

#include "dataplane/runtime/job.hh"

#include <algorithm>

namespace trunkline::dataplane {

/// One tenant's share of a worker's time for matching. However many of its jobs want more than a
/// poll gives, together they take turns as one job.
class WorkShare final : private Job {
public:
    explicit WorkShare(Scheduler& scheduler) : Job(scheduler), scheduler_(scheduler) {
        set_weight(Weight::matching);
    }

    /// Calls `work(budget)`, unless `job` is waiting for its turn. If that spends the budget, the
    /// job is woken when it has another.
    template <typename DoWork>
    void spend(Job& job, DoWork work) {
        if (waiting_.has(job)) {
            return;
        }
        if (waiting_.empty() && std::exchange(poll_, scheduler_.polls()) != scheduler_.polls()) {
            refill();
        }
        const Work given = std::max<Work>(left_, 0) + work_for_free;
        Budget budget{given};
        work(budget);
        left_ = std::max(left_ - (given - budget.left), -debt_max);
        scheduler_.charge(given - budget.left);
        if (budget.is_spent()) {
            waiting_.add(job);
            yield_once();
        }
    }

private:
    /// So that the tenant's cheap batches need not wait for its costly ones.
    static constexpr Work work_for_free = work_per_turn / 20;
    static constexpr Work debt_max = 50 * work_per_turn;

    void refill() { left_ = std::min(left_ + work_per_turn, work_per_turn); }

    void yield_once() {
        if (!std::exchange(is_due_, true)) {
            yield();
        }
    }

    void run() override {
        is_due_ = false;
        poll_ = scheduler_.polls();
        refill();
        if (left_ > 0 && !waiting_.empty()) {
            scheduler_.charge(left_);
            waiting_.release_first();
        }
        if (!waiting_.empty()) {
            yield_once();
        }
    }

    Scheduler& scheduler_;
    WaitList waiting_;
    Work left_ = work_per_turn;
    std::uint64_t poll_ = 0; // Of the last refill.
    bool is_due_ = false;
};

} // namespace trunkline::dataplane
