#include "base/os/whole_file.hh"

#include "base/os/descriptor.hh"

#include <fcntl.h>

#include <random>
#include <system_error>

namespace trunkline {
namespace {

bool write_all(int file, std::string_view content) {
    while (!content.empty()) {
        const ssize_t written = ::write(file, content.data(), content.size());
        if (written < 0) {
            return false;
        }
        content.remove_prefix(written);
    }
    return true;
}

} // namespace

void write_whole_file(const std::filesystem::path& path, std::string_view content, mode_t mode,
                      IfPresent if_present) {
    const std::string draft = path.string() + "." + std::to_string(std::random_device()());
    const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    const auto commit = if_present == IfPresent::replace ? ::rename : ::link;
    const bool is_written = file && write_all(file.get(), content) && ::fsync(file.get()) == 0 &&
                            commit(draft.c_str(), path.c_str()) == 0;
    const int error = errno;
    ::unlink(draft.c_str());
    if (!is_written) {
        throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
    }
    const Descriptor folder(
        ::open(std::filesystem::absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
    ::fsync(folder.get());
}

} // namespace trunkline
