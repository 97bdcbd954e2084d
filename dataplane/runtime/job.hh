#pragma once

#include "base/time.hh"
#include "dataplane/match/budget.hh"
#include "nic/stream.hh"

#include <algorithm>
#include <array>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <utility>

namespace trunkline::dataplane {

class Scheduler;
class WaitList;

/// A member hook that leaves its list when its owner is destroyed.
using ListHook =
    boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

using SetHook =
    boost::intrusive::set_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <auto key>
struct ByMember {
    bool operator()(const auto& a, const auto& b) const { return a.*key < b.*key; }
};

/// Sorted by a member, and those that are equal in the order in which they came.
template <typename T, SetHook T::* hook, auto key>
using IntrusiveQueue =
    boost::intrusive::multiset<T, boost::intrusive::member_hook<T, SetHook, hook>,
                               boost::intrusive::compare<ByMember<key>>,
                               boost::intrusive::constant_time_size<false>>;

template <typename T, ListHook T::* hook>
using IntrusiveList = boost::intrusive::list<T, boost::intrusive::member_hook<T, ListHook, hook>,
                                             boost::intrusive::constant_time_size<false>>;

/// Something on a worker that runs when it is woken. It does a bounded amount and returns, so a
/// poll costs nothing for the connections and flows that are idle.
class Job : public nic::Waker {
public:
    explicit Job(Scheduler& scheduler) : scheduler_(scheduler) {}
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    virtual ~Job() = default;

    /// Runs the job soon, after those of its weight that were woken before it.
    void wake() final;

    /// Runs the job in the next poll, so that the network is served first.
    void yield();

    /// Wakes it as a heavy job.
    void defer();
    /// Gives up the job's place in a WaitList.
    void stop_waiting() { waiting_.unlink(); }

protected:
    /// Each has its own line and its own part of a poll, so a job that has little to do never waits
    /// for many that have much, and nor does a tenant's turn at matching.
    enum class Weight : std::uint8_t { light, matching, heavy };

    void set_weight(Weight weight) { weight_ = weight; }
    void set_heavy(bool is_heavy) { set_weight(is_heavy ? Weight::heavy : Weight::light); }
    void cancel() {
        ready_.unlink();
        waiting_.unlink();
    }

private:
    friend class Scheduler;
    friend class WaitList;

    virtual void run() = 0;

    Scheduler& scheduler_;
    ListHook ready_;
    ListHook waiting_;
    const WaitList* waits_in_ = nullptr;
    Weight weight_ = Weight::light;
};

/// Runs jobs within a budget for each poll. Those left over keep their places for the next.
class Scheduler {
public:
    /// Runs the jobs that are ready and those that they wake. Returns how many ran.
    std::size_t run(Time now);
    bool has_work() const {
        return !yielded_.empty() || !std::ranges::all_of(lines_, &Jobs::empty);
    }

    /// Counts against this poll, for the job that is running.
    void charge(Work work) { spent_ += work; }
    std::uint64_t polls() const { return polls_; }

    /// No estimate knows of page faults, so a real worker lets the clock end its heavy jobs too.
    void use_clock() { has_clock_ = true; }

private:
    friend class Job;
    using Jobs = IntrusiveList<Job, &Job::ready_>;

    Jobs& line(Job::Weight weight) { return lines_[static_cast<std::size_t>(weight)]; }
    Work run_first(Jobs& jobs);

    std::array<Jobs, 3> lines_;
    Jobs yielded_;
    Work spent_ = 0;
    std::uint64_t polls_ = 0;
    bool has_clock_ = false;
};

inline void Job::wake() {
    if (!ready_.is_linked()) {
        scheduler_.line(weight_).push_back(*this);
    }
}

inline void Job::defer() {
    if (std::exchange(weight_, Weight::heavy) != Weight::heavy) {
        ready_.unlink();
    }
    wake();
}

inline void Job::yield() {
    ready_.unlink();
    scheduler_.yielded_.push_back(*this);
}

/// Jobs that want the same scarce thing. A job keeps its place until it gets some and calls
/// stop_waiting(), so they are served in turn.
class WaitList {
public:
    void add(Job& job) {
        if (!job.waiting_.is_linked() || job.waits_in_ != this) {
            job.waiting_.unlink();
            job.waits_in_ = this;
            jobs_.push_back(job);
        }
    }

    bool empty() const { return jobs_.empty(); }
    bool has(const Job& job) const { return job.waiting_.is_linked() && job.waits_in_ == this; }

    void release_first() {
        jobs_.front().wake();
        jobs_.pop_front();
    }

    void wake_all() {
        for (Job& job : jobs_) {
            job.wake();
        }
    }

    /// For when the thing they wait for goes away.
    void release_all() {
        wake_all();
        jobs_.clear();
    }

private:
    IntrusiveList<Job, &Job::waiting_> jobs_;
};

} // namespace trunkline::dataplane
