#pragma once

#include "cli/top/frame.hh"
#include "client/transport/waiter.hh"

#include <termios.h>

#include <functional>
#include <mutex>
#include <thread>

namespace trunkline::cli {

/// Takes over the terminal, and gives it back as it was. Keys, resizes and job control have a
/// thread of their own, so that they work while the gateway does not answer.
class Screen {
public:
    using Picture = std::function<std::vector<ScreenLine>(ScreenSize)>;

    /// True if standard output is a terminal that can be drawn on.
    static bool is_available();

    /// `quit` is called on the screen's thread.
    explicit Screen(std::function<void()> quit);
    ~Screen();

    void show(Picture picture);

private:
    void enter();
    void leave();
    void draw() const;
    void listen();
    bool take_key();
    void take_signal();

    std::function<void()> quit_;
    std::optional<termios> saved_; // If standard input is a terminal too.
    Descriptor signals_;
    client::Waiter waiter_;
    std::mutex mutex_; // For the picture and the terminal.
    Picture picture_;
    std::thread listener_;
};

} // namespace trunkline::cli
