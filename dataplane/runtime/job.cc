#include "dataplane/runtime/job.hh"

namespace trunkline::dataplane {
namespace {

/// What any run counts as, so that a poll has a few hundred at most.
constexpr Work work_per_run = 4000;
constexpr Work light_work_max = 1'500'000;
/// A frame takes a few polls through a gateway, and waits this long in each.
constexpr Work heavy_work_max = 600'000;
constexpr Work matching_work_max = 2 * work_per_turn;

} // namespace

Work Scheduler::run_first(Jobs& jobs) {
    Job& job = jobs.front();
    jobs.pop_front();
    spent_ = work_per_run;
    job.run();
    return spent_;
}

std::size_t Scheduler::run(Time now) {
    ++polls_;
    yielded_.clear_and_dispose([](Job* job) { job->wake(); });
    Jobs& light = line(Job::Weight::light);
    Jobs& matching = line(Job::Weight::matching);
    Jobs& heavy = line(Job::Weight::heavy);
    Work light_work = 0;
    Work matching_work = 0;
    Work heavy_work = 0;
    const auto has_time = [&] {
        return heavy_work == 0 || !has_clock_ || Clock::now() - now < Duration(heavy_work_max);
    };
    for (std::size_t count = 0;; ++count) {
        if (!light.empty() && light_work < light_work_max) {
            light_work += run_first(light);
        } else if (!matching.empty() && matching_work < matching_work_max) {
            matching_work += run_first(matching);
        } else if (!heavy.empty() && heavy_work < heavy_work_max && has_time()) {
            heavy_work += run_first(heavy);
        } else {
            return count;
        }
    }
}

} // namespace trunkline::dataplane
