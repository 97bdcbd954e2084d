#include "perf/rig/latency.hh"

#include <sys/prctl.h>

#include <algorithm>
#include <bit>
#include <thread>

namespace trunkline::perf {

void Histogram::add(Duration value) {
    const std::uint64_t ticks = std::max(value, Duration::zero()).count();
    const unsigned shift = std::bit_width(ticks >> exact_bits);
    buckets_[shift * buckets_per_octave + (ticks >> shift)].add();
    count_.add();
}

Duration Histogram::quantile(unsigned per_mille) const {
    const std::uint64_t rank = (count() * per_mille + 999) / 1000;
    std::size_t bucket = 0;
    for (std::uint64_t seen = 0; (seen += buckets_[bucket].get()) < rank;) {
        ++bucket;
    }
    const std::size_t shift = std::max<std::size_t>(bucket / buckets_per_octave, 1) - 1;
    return Duration(((bucket - shift * buckets_per_octave + 1) << shift) - 1);
}

Percentiles::Percentiles(const Histogram& histogram)
    : frames(histogram.count()), p50(histogram.quantile(500)), p90(histogram.quantile(900)),
      p99(histogram.quantile(990)), p999(histogram.quantile(999)), max(histogram.quantile(1000)) {}

void Timetable::select(Time from, Time until) {
    until_ = until;
    from_ = from;
}

void Timetable::note_sent(Duration due, Time now) {
    record(send_delays_, started_at_.load() + due, now);
}

void Timetable::note_arrival(Duration due, Time now) {
    if (const Time started_at = started_at_; started_at != never) { // Its source may be elsewhere.
        record(latencies_, started_at + due, now);
        is_behind_.store(started_at + due < until_.load(), std::memory_order_relaxed);
    }
}

void Timetable::record(Histogram& histogram, Time due_at, Time now) const {
    if (from_.load() <= due_at && due_at < until_.load()) {
        histogram.add(now - due_at);
    }
}

Pacer::Pacer(Timetable& timetable) : timetable_(timetable) {
    ::prctl(PR_SET_TIMERSLACK, 1UL); // By default the kernel may wake a sleeper 50 us late.
    timetable.start(started_at_);
}

void Pacer::wait_until(Duration due) {
    std::this_thread::sleep_until(started_at_ + due);
    timetable_.note_sent(due, Clock::now());
}

} // namespace trunkline::perf
