#include "ctrl/net/refusals.hh"

#include "base/event/log.hh"

namespace trunkline::ctrl {
namespace {

constexpr Duration time_per_log_line = std::chrono::milliseconds(100);
constexpr Duration log_burst = 100 * time_per_log_line;

} // namespace

void Refusals::report(CounterSet<Refusal>& port, Refusal refusal, const std::string& text) {
    port[refusal].add();
    const Time now = Clock::now();
    if (refusal == Refusal::incomplete || log_budget_spent_until > now + log_burst) {
        log::debug(text); // Port scans and health checks connect and leave.
    } else {
        log_budget_spent_until = std::max(log_budget_spent_until, now) + time_per_log_line;
        log::warn(text);
    }
}

} // namespace trunkline::ctrl
