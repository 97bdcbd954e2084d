#pragma once

#include "base/os/descriptor.hh"
#include "ctrl/topic_set.hh"

#include <filesystem>

namespace trunkline::gateway {

/// The folder that holds the local socket, locked for one gateway. A socket that a crash left there
/// is removed; so is ours, at the end.
class StateDir {
public:
    /// Empty means the usual runtime folder. Throws std::runtime_error.
    explicit StateDir(const std::string& configured);
    StateDir(const StateDir&) = delete;
    StateDir& operator=(const StateDir&) = delete;
    ~StateDir();

    std::filesystem::path path() const { return socket_path_.parent_path(); }
    const std::filesystem::path& socket_path() const { return socket_path_; }

    /// For what must outlast a reboot: the configured folder, or else the usual one for state. It
    /// may not exist yet.
    const std::filesystem::path& lasting_path() const { return lasting_path_; }

    // A file that stands from a run's first frame to a clean stop, with a line for each topic. Any
    // thread may use these.
    ctrl::TopicSet published_topics() const;
    void note_published(const std::vector<std::uint64_t>& topics) const;
    void forget_published() const;

private:
    Descriptor lock_;
    std::filesystem::path socket_path_;
    std::filesystem::path lasting_path_;
};

} // namespace trunkline::gateway
