#include "client/file/folder_listing.hh"

#include <algorithm>
#include <filesystem>

namespace trunkline::client::file {

std::vector<FolderEntry> list_folder(const std::string& path, const std::string& name) {
    namespace fs = std::filesystem;
    const auto mode_of = [](fs::file_status status) {
        return static_cast<std::uint32_t>(status.permissions() & fs::perms::all);
    };
    std::error_code error;
    std::vector<FolderEntry> folders{{path, name + '/', mode_of(fs::status(path, error))}};
    std::vector<FolderEntry> files;
    for (std::size_t i = 0; i < folders.size(); ++i) {
        for (fs::directory_iterator found(folders[i].path, error), end; !error && found != end;
             found.increment(error)) {
            std::error_code unknown; // Opening it will say why.
            const fs::file_status status = found->symlink_status(unknown);
            FolderEntry entry{found->path(), folders[i].name + found->path().filename().string(),
                              mode_of(status)};
            if (fs::is_directory(status)) {
                entry.name += '/';
            } else if (fs::is_symlink(status)) {
                entry.fault = "it is a symbolic link: send an archive to keep those";
            }
            (fs::is_directory(status) ? folders : files).push_back(std::move(entry));
        }
        if (error) {
            folders[i].fault = "cannot list " + folders[i].path + ": " + error.message();
        }
    }
    std::ranges::sort(files, {}, &FolderEntry::name);
    std::ranges::move(files, std::back_inserter(folders));
    return folders;
}

} // namespace trunkline::client::file
