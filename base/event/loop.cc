#include "base/event/loop.hh"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace trunkline {

namespace asio = boost::asio;

Loop::Loop() : context_(std::make_unique<asio::io_context>(1)) {}

Loop::~Loop() = default;

void Loop::run() {
    const auto keep_running = asio::make_work_guard(*context_);
    context_->run();
}

void Loop::post(std::function<void()> work) {
    asio::post(*context_, std::move(work));
}

void Loop::stop() {
    context_->stop();
}

struct Timer::State {
    asio::steady_timer timer;
    std::uint64_t generation = 0;
};

Timer::Timer(Loop& loop) : state_(std::make_shared<State>(asio::steady_timer(loop.asio()))) {}

Timer::~Timer() = default;

// Asio still runs a handler that was queued before its timer was cancelled; hence the checks.
void Timer::set(Duration delay, std::function<void()> callback) {
    auto fire = [weak = std::weak_ptr(state_), generation = ++state_->generation,
                 call = std::move(callback)](boost::system::error_code = {}) {
        if (const auto state = weak.lock(); state && state->generation == generation) {
            call();
        }
    };
    if (delay <= Duration::zero()) {
        asio::post(state_->timer.get_executor(), std::move(fire));
    } else {
        state_->timer.expires_after(delay);
        state_->timer.async_wait(std::move(fire));
    }
}

struct Watch::State : std::enable_shared_from_this<State> {
    using Descriptor = asio::posix::stream_descriptor;

    State(Loop& loop, int fd) : descriptor(loop.asio(), fd) {}

    void wait(Descriptor::wait_type event, std::function<void()>& slot,
              std::function<void()> callback) {
        if (slot) {
            return;
        }
        slot = std::move(callback);
        descriptor.async_wait(event, [weak = weak_from_this(), &slot](boost::system::error_code) {
            if (const auto state = weak.lock()) {
                std::exchange(slot, nullptr)();
            }
        });
    }

    Descriptor descriptor;
    std::function<void()> on_readable;
    std::function<void()> on_writable;
};

Watch::Watch(Loop& loop, int fd) : state_(std::make_shared<State>(loop, fd)) {}

Watch::~Watch() {
    state_->descriptor.release();
}

void Watch::when_readable(std::function<void()> callback) {
    state_->wait(State::Descriptor::wait_read, state_->on_readable, std::move(callback));
}

void Watch::when_writable(std::function<void()> callback) {
    state_->wait(State::Descriptor::wait_write, state_->on_writable, std::move(callback));
}

} // namespace trunkline
