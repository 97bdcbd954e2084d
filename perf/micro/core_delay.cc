#include "perf/micro/core_delay.hh"

#include "perf/rig/rig.hh"

#include <thread>

namespace trunkline::perf {

double core_delay_ns() {
    if (Rig::core(End::source) == Rig::core(End::sink)) {
        return 0;
    }
    constexpr unsigned crossings_per_batch = 400;
    std::array<Duration, 51> batches{};
    alignas(cache_line_bytes) std::atomic<unsigned> ball{0};
    const auto play = [&](End end) {
        Rig::pin_to_core_of(end);
        unsigned turn = end == End::source ? 0 : 1;
        for (Duration& batch : batches) {
            const Time start = Clock::now();
            for (unsigned i = 0; i < crossings_per_batch; i += 2, turn += 2) {
                while (ball.load(std::memory_order_acquire) != turn) {
                }
                ball.store(turn + 1, std::memory_order_release);
            }
            if (end == End::source) {
                batch = Clock::now() - start;
            }
        }
    };
    std::thread source(play, End::source);
    std::thread(play, End::sink).join();
    source.join();
    std::ranges::sort(batches);
    return Seconds(batches[batches.size() / 2]).count() * 1e9 / crossings_per_batch;
}

} // namespace trunkline::perf
