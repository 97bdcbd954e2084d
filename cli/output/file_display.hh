#pragma once

#include "base/time.hh"
#include "cli/output/output.hh"

#include <trunkline/files.hh>

namespace trunkline::cli {

/// One line of fewer than `columns` columns, with the label last.
std::string progress_line(std::string_view label, std::uint64_t done, std::uint64_t total,
                          double bytes_per_s, std::size_t columns);

/// What the user sees at either end: results on standard output, and on standard error notes and,
/// if that is a terminal, a progress bar.
class FileDisplay {
public:
    explicit FileDisplay(bool as_json);
    ~FileDisplay() { clear_bar(); }

    void show_sending(const client::FileProgress& progress);
    void show_receiving(const client::FileProgress& progress);
    void show(const client::FileResult& result);

    Output& output() { return output_; }

private:
    void draw_bar(std::string_view label, const client::FileProgress& progress);
    void clear_bar();
    void note(std::string_view line);

    bool as_json_;
    bool is_terminal_;
    Output output_;
    bool was_checking_ = false;
    std::string waiting_for_;
    std::string label_; // Empty while there is no bar.
    Time began_at_;
    std::uint64_t began_with_ = 0;
    Time drawn_at_;
};

} // namespace trunkline::cli
