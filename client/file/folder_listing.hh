#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace trunkline::client::file {

struct FolderEntry {
    std::string path;
    std::string name; ///< What it is sent as. A folder's ends in a slash.
    std::uint32_t mode = 0;
    std::string fault{}; ///< Why it cannot be sent, if it cannot.
};

/// The folder at `path` and all within it, under `name`. No link within it is followed. Folders
/// come first, parents before children, so that each has its mode before anything is in it.
std::vector<FolderEntry> list_folder(const std::string& path, const std::string& name);

} // namespace trunkline::client::file
