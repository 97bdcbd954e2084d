#include "cli/output/file_display.hh"

#include "cli/output/json.hh"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

namespace trunkline::cli {
namespace {

using client::FileState;

constexpr Duration redraw_interval = std::chrono::milliseconds(100);
constexpr std::size_t bar_columns = 20;

std::string in_units(double bytes) {
    constexpr std::array units = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    std::size_t unit = 0;
    for (; bytes >= 999.95 && unit + 1 < units.size(); ++unit) {
        bytes /= 1000;
    }
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%5.*f %-2s", unit > 0 ? 1 : 0, bytes, units[unit]);
    return text.data();
}

std::string time_left(double bytes, double bytes_per_s) {
    if (bytes >= bytes_per_s * 100 * 3600) {
        return "--:--:--";
    }
    const int seconds = static_cast<int>(bytes / bytes_per_s);
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%02d:%02d:%02d", seconds / 3600, seconds / 60 % 60,
                  seconds % 60);
    return text.data();
}

/// Any character beyond ASCII is taken to be wide, since a line that wraps cannot be redrawn.
std::string_view cut_to(std::string_view text, std::size_t columns) {
    std::size_t end = 0;
    for (std::size_t used = 0; end < text.size(); ++end) {
        const auto byte = static_cast<unsigned char>(text[end]);
        const bool continues_character = (byte & 0xc0U) == 0x80;
        used += byte < 0x80 ? 1 : continues_character ? 0 : 2;
        if (used > columns) {
            break;
        }
    }
    return text.substr(0, end);
}

std::string to_json_line(const client::FileResult& result) {
    Json object = {
        {"name", result.name}, {"state", to_string(result.state)}, {"peer", result.peer}};
    if (!is_utf8(result.name)) {
        object["name_base64"] = to_base64(result.name);
    }
    if (result.state == FileState::failed) {
        object["reason"] = result.reason;
    } else {
        object["size"] = result.size;
        object["resumed_at"] = result.resumed_at;
        object[result.hash] = result.digest;
    }
    return json_line(object);
}

} // namespace

std::string progress_line(std::string_view label, std::uint64_t done, std::uint64_t total,
                          double bytes_per_s, std::size_t columns) {
    const double share = done < total ? static_cast<double>(done) / static_cast<double>(total) : 1;
    std::string bar(static_cast<std::size_t>(share * bar_columns), '#');
    bar.resize(bar_columns, '-');
    std::array<char, 128> figures{};
    const std::size_t used = std::snprintf(
        figures.data(), figures.size(), "%3d%% [%s] %s %s/s %s  ", static_cast<int>(share * 100),
        bar.c_str(), in_units(static_cast<double>(done)).c_str(), in_units(bytes_per_s).c_str(),
        time_left(static_cast<double>(total - std::min(done, total)), bytes_per_s).c_str());
    return std::string(cut_to(std::string(figures.data(), used) + printable(label), columns - 1));
}

FileDisplay::FileDisplay(bool as_json)
    : as_json_(as_json), is_terminal_(::isatty(STDERR_FILENO) == 1) {}

void FileDisplay::show_sending(const client::FileProgress& progress) {
    const std::string name(progress.name);
    if (std::exchange(waiting_for_, progress.waiting_for) != progress.waiting_for &&
        !waiting_for_.empty()) {
        note("waiting: " + waiting_for_);
    }
    if (was_checking_ && progress.state == FileState::receiving) {
        note(name + (progress.done_bytes > 0
                         ? ": resuming at byte " + std::to_string(progress.done_bytes)
                         : ": the receiver's copy differs; sending it all"));
    }
    was_checking_ = progress.state == FileState::checking;
    if (was_checking_) {
        draw_bar("checking " + name, progress);
    } else if (progress.state == FileState::receiving && waiting_for_.empty()) {
        draw_bar(name, progress);
    }
}

void FileDisplay::show_receiving(const client::FileProgress& progress) {
    if (progress.files == 0) {
        clear_bar();
    } else {
        draw_bar(progress.files == 1 ? progress.name : std::to_string(progress.files) + " files",
                 progress);
    }
}

void FileDisplay::draw_bar(std::string_view label, const client::FileProgress& progress) {
    if (!is_terminal_) {
        return;
    }
    const Time now = Clock::now();
    const std::uint64_t done = progress.done_bytes;
    if (label != label_ || done < began_with_) {
        label_ = label;
        began_at_ = now;
        began_with_ = done;
    } else if (now < drawn_at_ + redraw_interval) {
        return;
    }
    drawn_at_ = now;
    const double bytes_per_s =
        static_cast<double>(done - began_with_) * 1000 / std::max(in_ms(now - began_at_), 1.0);
    const std::string line = progress_line(label, done, progress.total_bytes, bytes_per_s,
                                           screen_size(STDERR_FILENO).columns);
    std::fprintf(stderr, "\r%s\x1b[K", line.c_str());
}

void FileDisplay::clear_bar() {
    if (!label_.empty()) {
        std::fputs("\r\x1b[K", stderr);
        label_.clear();
    }
}

void FileDisplay::note(std::string_view line) {
    clear_bar();
    tell(line);
}

void FileDisplay::show(const client::FileResult& result) {
    const std::string& name = result.name;
    clear_bar();
    was_checking_ = false;
    if (result.state < FileState::stored) {
        tell(name + ": unfinished, as " + result.reason);
        return;
    }
    if (result.state == FileState::failed) {
        tell("trunkline: " + name + ": " + result.reason);
    } else if (result.state == FileState::present) {
        tell(name + ": already there");
    }
    if (as_json_) {
        output_.print(to_json_line(result));
    } else if (result.state != FileState::failed) {
        output_.print(result.digest + "  " + printable(name) + "\n");
    }
}

} // namespace trunkline::cli
