#include "ctrl/net/refusals.hh"

#include "base/event/log.hh"

namespace trunkline::ctrl {
namespace {

constexpr Duration time_per_log_line = std::chrono::milliseconds(100);
constexpr Duration log_burst = 100 * time_per_log_line;

} // namespace

void Refusals::report(std::string_view port, Refusal refusal, std::string text) {
    setup_.post([this, port, refusal, line = std::move(text)] {
        of(port)[refusal].add();
        const Time now = Clock::now();
        if (refusal == Refusal::incomplete || log_budget_spent_until_ > now + log_burst) {
            log::debug(line); // Port scans and health checks connect and leave.
        } else {
            log_budget_spent_until_ = std::max(log_budget_spent_until_, now) + time_per_log_line;
            log::warn(line);
        }
    });
}

} // namespace trunkline::ctrl
