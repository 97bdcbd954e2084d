#pragma once

#include "base/time.hh"
#include "dataplane/runtime/job.hh"

namespace trunkline::dataplane {

/// Wakes a job for news that no completion announces, such as a cursor in shared memory.
class Lookout {
public:
    explicit Lookout(Job& job) : job_(job) {}

    void stop_watching() { watching_.unlink(); }

protected:
    ~Lookout() = default;

private:
    friend class Lookouts;

    virtual bool has_news() const = 0;

    /// From now on, news must wake the job in some other way.
    virtual void ask_for_bell() = 0;

    Job& job_;
    ListHook watching_;
    Time quiet_since_{};
};

/// A worker polls the lookouts that had news lately. The others ask for a bell and leave, so a poll
/// costs nothing for idle clients, and a busy client pays for no wake-up.
class Lookouts {
public:
    void add(Lookout& lookout, Time now) {
        lookout.quiet_since_ = now;
        if (!lookout.watching_.is_linked()) {
            watching_.push_back(lookout);
        }
    }

    void poll(Time now) { retire_quiet_since(now - patience); }
    void prepare_to_sleep() { retire_quiet_since(never); }

private:
    /// A bell costs its two ends a few microseconds, which is a small part of this.
    static constexpr Duration patience = std::chrono::microseconds(250);

    void retire_quiet_since(Time limit) {
        for (auto next = watching_.begin(); next != watching_.end();) {
            Lookout& lookout = *next++;
            if (lookout.quiet_since_ < limit) {
                lookout.ask_for_bell();
                lookout.stop_watching();
            }
            if (lookout.has_news()) {
                lookout.stop_watching();
                lookout.job_.wake();
            }
        }
    }

    IntrusiveList<Lookout, &Lookout::watching_> watching_;
};

} // namespace trunkline::dataplane
