#include "ctrl/link/neighbour_file.hh"

#include "base/event/log.hh"

#include <fstream>
#include <utility>

namespace trunkline::ctrl {
namespace {

constexpr std::size_t names_max = 1024;

// Not write_whole_file(): the file is only a hint, and an fsync would hold up the lanes'
// handshakes, which run on the same thread just then.
void replace_file(const std::filesystem::path& path, const std::set<std::string>& names) {
    const std::filesystem::path temporary = path.string() + ".new";
    std::ofstream file(temporary);
    for (const std::string& name : names) {
        file << name << '\n';
    }
    file.close();
    if (!file || std::rename(temporary.c_str(), path.c_str()) != 0) {
        log::warn("cannot write " + path.string() + ", so a restart will not wait for neighbours");
    }
}

} // namespace

NeighbourFile::NeighbourFile(std::filesystem::path path, Loop& disk)
    : path_(std::move(path)), disk_(disk) {
    std::ifstream file(path_);
    for (std::string name; absentees_.size() < names_max && std::getline(file, name);) {
        absentees_.insert(name);
    }
}

void NeighbourFile::note(const std::string& name, bool is_its_dial) {
    const bool was_listed = absentees_.erase(name) > 0;
    if (is_its_dial && present_.size() < names_max) {
        is_stale_ |= present_.insert(name).second && !was_listed;
    } else {
        is_stale_ |= was_listed;
    }
}

void NeighbourFile::save() {
    if (std::exchange(is_stale_, false) || has_absentees()) {
        absentees_.clear();
        disk_.post([path = path_, names = present_] { replace_file(path, names); });
    }
}

} // namespace trunkline::ctrl
