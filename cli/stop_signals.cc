#include "cli/stop_signals.hh"

#include <unistd.h>

#include <csignal>

namespace trunkline::cli {
namespace {

constexpr unsigned drain_s = 2;

void handle_with(void (*handler)(int)) {
    struct sigaction action{};
    action.sa_handler = handler;
    for (const int number : {SIGINT, SIGTERM, SIGALRM}) {
        ::sigaction(number, &action, nullptr);
    }
}

} // namespace

StopSignals::StopSignals(Output& output, std::function<void()> interrupt)
    : output_(output), interrupt_(std::move(interrupt)) {
    instance_ = this;
    std::signal(SIGPIPE, SIG_IGN);
    handle_with(on_signal);
}

StopSignals::~StopSignals() {
    handle_with(SIG_IGN);
}

void StopSignals::ask() {
    was_asked_ = true;
    interrupt_();
    waiter_.interrupt();
}

void StopSignals::on_signal(int number) {
    StopSignals& self = *instance_;
    if (number == SIGALRM) {
        self.output_.abandon();
    }
    self.ask();
    ::alarm(drain_s);
}

} // namespace trunkline::cli
