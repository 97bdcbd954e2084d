#pragma once

#include "nic/stream.hh"

#include <boost/intrusive/list.hpp>

namespace trunkline::dataplane {

class Scheduler;
class WaitList;

/// A member hook that leaves its list when its owner is destroyed.
using ListHook =
    boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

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

    /// Runs the job in this poll, after those woken before it.
    void wake() final;

    /// Runs the job in the next poll, so that the network is served first.
    void yield();

    /// Gives up the job's place in a WaitList.
    void stop_waiting() { waiting_.unlink(); }

protected:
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
};

class Scheduler {
public:
    /// Runs the jobs that are ready and those that they wake. Returns how many ran.
    std::size_t run() {
        ready_.splice(ready_.end(), yielded_);
        std::size_t count = 0;
        for (; count < runs_per_poll_max && !ready_.empty(); ++count) {
            Job& job = ready_.front();
            ready_.pop_front();
            job.run();
        }
        return count;
    }

    bool has_work() const { return !ready_.empty() || !yielded_.empty(); }

private:
    friend class Job;
    static constexpr std::size_t runs_per_poll_max = 256;

    IntrusiveList<Job, &Job::ready_> ready_;
    IntrusiveList<Job, &Job::ready_> yielded_;
};

inline void Job::wake() {
    if (!ready_.is_linked()) {
        scheduler_.ready_.push_back(*this);
    }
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
