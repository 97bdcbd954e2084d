#pragma once

#include "base/text/json.hh"

#include <filesystem>

namespace trunkline::gateway {

/// A list that users made at run time and that outlasts the run: `{"version": 1, "<name>": [...]}`
/// in `<name>.json`. It touches the disk, so it is for the start and for the setup thread.
class SavedFile {
public:
    SavedFile(const std::filesystem::path& dir, std::string name, unsigned version)
        : path_(dir / (name + ".json")), name_(std::move(name)), version_(version) {}

    const std::filesystem::path& path() const { return path_; }

    /// Empty if there is no file. Throws std::runtime_error, naming the file and the cause, for one
    /// that is damaged or of a later version.
    Json load() const;

    /// A crash leaves the old list or the new one. Throws std::system_error.
    void save(const Json& list) const;

private:
    std::filesystem::path path_;
    std::string name_;
    unsigned version_;
};

} // namespace trunkline::gateway
