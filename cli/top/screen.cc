#include "cli/top/screen.hh"

#include "base/os/signals.hh"

#include <poll.h>

namespace trunkline::cli {
namespace {

// The alternate screen, without a cursor, and without wrapping in case a character is wider than
// we think.
constexpr const char* enter_screen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr const char* leave_screen = "\x1b[?7h\x1b[?25h\x1b[?1049l";

/// A terminal that has gone is no reason to throw.
void to_terminal(const std::string& text) {
    std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
}

} // namespace

bool Screen::is_available() {
    const char* type = std::getenv("TERM");
    return ::isatty(STDOUT_FILENO) == 1 && type != nullptr && std::string_view(type) != "dumb";
}

Screen::Screen(std::function<void()> quit)
    : quit_(std::move(quit)), signals_(catch_signals({SIGWINCH, SIGTSTP, SIGQUIT, SIGHUP})) {
    if (termios modes{}; ::tcgetattr(STDIN_FILENO, &modes) == 0) {
        saved_ = modes;
    }
    enter();
    listener_ = std::thread([this] { listen(); });
}

Screen::~Screen() {
    waiter_.interrupt();
    listener_.join();
    leave();
}

void Screen::show(Picture picture) {
    const std::scoped_lock lock(mutex_);
    picture_ = std::move(picture);
    draw();
}

void Screen::enter() {
    if (saved_) {
        termios modes = *saved_;
        modes.c_lflag &= ~(ICANON | ECHO);
        modes.c_cc[VMIN] = 1;
        modes.c_cc[VTIME] = 0;
        ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    to_terminal(enter_screen);
}

void Screen::leave() {
    to_terminal(leave_screen);
    if (saved_) {
        ::tcsetattr(STDIN_FILENO, TCSANOW, &*saved_);
    }
}

// Each row is erased before its text: afterwards, that would take the last column of a full one.
void Screen::draw() const {
    const ScreenSize size = screen_size(STDOUT_FILENO);
    std::vector<ScreenLine> lines = picture_ ? picture_(size) : std::vector<ScreenLine>();
    lines.resize(size.rows);
    std::string text;
    for (std::size_t row = 0; row < lines.size(); ++row) {
        text.append("\x1b[").append(std::to_string(row + 1)).append(";1H\x1b[K");
        text.append(lines[row].is_heading ? "\x1b[7m" + lines[row].text + "\x1b[m"
                                          : lines[row].text);
    }
    to_terminal(text);
}

void Screen::listen() {
    try {
        for (int keys = saved_ ? STDIN_FILENO : -1;;) {
            if (waiter_.wait(keys, POLLIN, never, signals_.get()) && !take_key()) {
                keys = -1;
                quit_();
            }
            take_signal();
        }
    } catch (const std::exception&) {
        quit_(); // The wait was interrupted, by the destructor or by SIGINT.
    }
}

bool Screen::take_key() {
    char key = 0;
    return ::read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
}

void Screen::take_signal() {
    const int signal = read_signal(signals_.get());
    if (signal == 0) {
        return;
    }
    const std::scoped_lock lock(mutex_);
    if (signal == SIGTSTP) {
        leave();
        ::raise(SIGSTOP);
        enter();
    } else if (signal != SIGWINCH) {
        quit_();
    }
    draw();
}

} // namespace trunkline::cli
