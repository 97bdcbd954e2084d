#pragma once

// A thin cover over Asio, which is slow to compile and so is included by few files.

#include "base/time.hh"

#include <functional>
#include <memory>

namespace boost::asio {
class io_context;
}

namespace trunkline {

/// One thread's event loop.
class Loop {
public:
    Loop();
    ~Loop();

    void run();

    // Any thread may call these.
    void post(std::function<void()> work);
    void stop();

    boost::asio::io_context& asio() { return *context_; }

private:
    std::unique_ptr<boost::asio::io_context> context_;
};

/// Calls back once, unless it is set again or destroyed first.
class Timer {
public:
    explicit Timer(Loop& loop);
    ~Timer();

    void set(Duration delay, std::function<void()> callback);

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// Waits on a descriptor that someone else owns. No callback runs after it is destroyed.
class Watch {
public:
    Watch(Loop& loop, int fd);
    ~Watch();

    /// Each calls back once. A second call while the first is pending does nothing.
    void when_readable(std::function<void()> callback);
    void when_writable(std::function<void()> callback);

private:
    struct State;
    std::shared_ptr<State> state_;
};

} // namespace trunkline
