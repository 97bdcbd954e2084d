#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string_view>

namespace trunkline {

enum class IfPresent : bool { fail, replace };

/// Writes under another name first, so that `path` is never seen half written, not after a power
/// cut either. Throws std::system_error.
void write_whole_file(const std::filesystem::path& path, std::string_view content, mode_t mode,
                      IfPresent if_present = IfPresent::replace);

} // namespace trunkline
