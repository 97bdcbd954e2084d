#include "cli/output/output.hh"

#include "base/bytes.hh"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <system_error>

namespace trunkline::cli {

constexpr std::size_t buffer_bytes = 64 * kib;

void Output::write(std::string_view text) {
    if (buffer_.size() + text.size() > buffer_bytes) {
        flush();
    }
    if (text.size() >= buffer_bytes) {
        write_through(text);
    } else {
        buffer_.append(text);
    }
}

void Output::flush() {
    write_through(buffer_);
    buffer_.clear();
}

void Output::write_through(std::string_view text) {
    while (!text.empty() && is_open_) {
        const ssize_t written = ::write(STDOUT_FILENO, text.data(), text.size());
        if (written >= 0) {
            text.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno == EPIPE) {
            abandon();
        } else if (errno == EAGAIN) {
            pollfd output{STDOUT_FILENO, POLLOUT, 0};
            ::poll(&output, 1, -1);
        } else if (errno != EINTR) {
            throw std::system_error(errno, std::generic_category(), "cannot write the output");
        }
    }
}

void Output::print(std::string_view text) {
    write(text);
    flush();
}

void tell(std::string_view line) {
    std::fputs(printable(line).append("\n").c_str(), stderr);
}

ScreenSize screen_size(int terminal) {
    winsize size{};
    const bool is_known = ::ioctl(terminal, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return is_known ? ScreenSize{size.ws_col, size.ws_row} : ScreenSize{80, 24};
}

} // namespace trunkline::cli
