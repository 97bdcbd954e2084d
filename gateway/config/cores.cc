#include "gateway/config/cores.hh"

#include <algorithm>

namespace trunkline::gateway {
namespace {

constexpr unsigned default_workers_max = 4;

unsigned first_free_core(std::span<const unsigned> allowed, std::span<const unsigned> taken) {
    const auto found = std::ranges::find_if(
        allowed, [&](unsigned core) { return std::ranges::count(taken, core) == 0; });
    return found == allowed.end() ? allowed.front() : *found;
}

} // namespace

std::string format_cores(std::span<const unsigned> cores) {
    std::string list;
    for (std::size_t first = 0, last = 0; first < cores.size(); first = ++last) {
        while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) {
            ++last;
        }
        list.append(first == 0 ? "" : ",").append(std::to_string(cores[first]));
        if (last > first) {
            list.append("-").append(std::to_string(cores[last]));
        }
    }
    return list;
}

CorePlan plan_cores(const CoreRequest& request, std::span<const unsigned> allowed) {
    CorePlan plan{request.worker_cores,
                  request.control_core.value_or(first_free_core(allowed, request.worker_cores))};
    if (!plan.worker_cores.empty()) {
        return plan;
    }

    std::vector<unsigned> spare(allowed.begin(), allowed.end());
    if (spare.size() > 1) {
        std::erase(spare, plan.control_core);
    }
    const auto spare_count = static_cast<unsigned>(spare.size());
    const unsigned workers =
        request.workers.value_or(std::min({spare_count, default_workers_max, request.shards}));
    // The last cores, because the first ones tend to take the host's interrupts.
    const unsigned first = spare_count - std::min(workers, spare_count);
    for (unsigned worker = 0; worker < workers; ++worker) {
        plan.worker_cores.push_back(spare[(first + worker) % spare_count]);
    }
    return plan;
}

} // namespace trunkline::gateway
