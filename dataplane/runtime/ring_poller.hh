#pragma once

#include "base/time.hh"
#include "dataplane/runtime/job.hh"

namespace trunkline::dataplane {

/// Wakes a job for news that no completion announces, such as a cursor in shared memory.
class RingPoller {
public:
    explicit RingPoller(Job& job) : job_(job) {}

    void stop_watching() { watching_.unlink(); }

protected:
    ~RingPoller() = default;

private:
    friend class RingPollers;

    virtual bool has_news() const = 0;

    /// From now on, news must wake the job in some other way.
    virtual void ask_for_doorbell() = 0;

    Job& job_;
    ListHook watching_;
    Time quiet_since_{};
};

/// A worker polls the pollers that had news lately. The others ask for a doorbell and leave, so a
/// poll costs nothing for idle clients, and a busy client pays for no wake-up.
class RingPollers {
public:
    void add(RingPoller& poller, Time now) {
        poller.quiet_since_ = now;
        if (!poller.watching_.is_linked()) {
            watching_.push_back(poller);
        }
    }

    void poll(Time now) { retire_quiet_since(now - patience); }
    void prepare_to_sleep() { retire_quiet_since(never); }

private:
    /// A doorbell costs its two ends a few microseconds, which is a small part of this.
    static constexpr Duration patience = std::chrono::microseconds(250);

    void retire_quiet_since(Time limit) {
        for (auto next = watching_.begin(); next != watching_.end();) {
            RingPoller& poller = *next++;
            if (poller.quiet_since_ < limit) {
                poller.ask_for_doorbell();
                poller.stop_watching();
            }
            if (poller.has_news()) {
                poller.stop_watching();
                poller.job_.wake();
            }
        }
    }

    IntrusiveList<RingPoller, &RingPoller::watching_> watching_;
};

} // namespace trunkline::dataplane
