#pragma once

#include "base/text/printable.hh"
#include "base/text/utf8.hh"

#include <atomic>

namespace trunkline::cli {

/// Standard output, buffered until flush(). Unlike stdio it tells a reader that left, which is no
/// error, from a failed write, which throws std::system_error.
class Output {
public:
    void write(std::string_view text);
    void flush();
    /// Writes and flushes.
    void print(std::string_view text);

    /// Discards the rest, ending a write that a signal interrupts. Safe in a signal handler.
    void abandon() { is_open_ = false; }
    bool is_open() const { return is_open_; }

private:
    void write_through(std::string_view text);

    std::string buffer_;
    std::atomic<bool> is_open_{true};
};

inline void print(std::string_view text) {
    Output().print(text);
}

/// Prints one line on standard error.
void tell(std::string_view line);

/// The default is no limit.
struct ScreenSize {
    std::size_t columns = SIZE_MAX;
    std::size_t rows = SIZE_MAX;
};
ScreenSize screen_size(int terminal);

} // namespace trunkline::cli
