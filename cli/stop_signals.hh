#pragma once

#include "cli/output/output.hh"
#include "client/transport/waiter.hh"

namespace trunkline::cli {

/// While it lives, SIGINT and SIGTERM ask for a stop. The output then has a moment to drain, so
/// that a reader who has stalled cannot keep the program alive. SIGPIPE is ignored, so that
/// Output sees a reader leave.
class StopSignals {
public:
    /// `interrupt` is called in the signal handler.
    StopSignals(Output& output, std::function<void()> interrupt);
    ~StopSignals();

    void ask();
    bool was_asked() const { return was_asked_; }
    /// Throws `interrupted` if a stop is asked for.
    void sleep_until(Time deadline) { waiter_.sleep_until(deadline); }

private:
    static void on_signal(int number);

    static inline std::atomic<StopSignals*> instance_;
    Output& output_;
    std::function<void()> interrupt_;
    client::Waiter waiter_;
    std::atomic<bool> was_asked_{false};
};

} // namespace trunkline::cli
