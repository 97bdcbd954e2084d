#pragma once

#include "base/event/loop.hh"

#include <filesystem>
#include <set>
#include <string>

namespace trunkline::ctrl {

/// A file of the gateways that dial this one, a node id on each line, so that the next run can wait
/// for them.
class NeighbourFile {
public:
    /// `disk` is the loop that writes it.
    NeighbourFile(std::filesystem::path path, Loop& disk);

    /// A link to `name` is ready.
    void note(const std::string& name, bool is_its_dial);

    /// True if one of the last run's has not been linked to yet.
    bool has_absentees() const { return !absentees_.empty(); }

    /// Writes those of this run, if the file differs.
    void save();

private:
    std::filesystem::path path_;
    Loop& disk_;
    std::set<std::string> absentees_;
    std::set<std::string> present_;
    bool is_stale_ = false;
};

} // namespace trunkline::ctrl
