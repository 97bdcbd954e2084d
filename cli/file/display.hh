#pragma once

#include "cli/file/protocol.hh"
#include "cli/output/output.hh"

namespace trunkline::cli::file {

/// One line of fewer than `columns` columns, with the label last.
std::string progress_line(std::string_view label, std::uint64_t done, std::uint64_t total,
                          double bytes_per_s, std::size_t columns);

/// What the user sees at either end: results on standard output, and on standard error notes and,
/// if that is a terminal, a progress bar.
class Display {
public:
    explicit Display(bool as_json);
    ~Display() { clear_progress(); }

    void show_progress(std::string_view label, std::uint64_t done, std::uint64_t total);
    void clear_progress();
    void note(std::string_view line);
    void show(const Outcome& outcome);

    Output& output() { return output_; }

private:
    bool as_json_;
    bool is_terminal_;
    Output output_;
    std::string label_; // Empty while there is no bar.
    Time began_at_;
    std::uint64_t began_with_ = 0;
    Time drawn_at_;
};

} // namespace trunkline::cli::file
