#pragma once

#include <string>
#include <vector>

namespace trunkline::gateway {

/// One `key = value` line.
struct IniEntry {
    std::string origin;  ///< `file:line`
    std::string section; ///< In lower case; empty before the first heading.
    std::string key;     ///< In lower case.
    std::string text;    ///< All that follows the `=`, with any quotes and comment.

    /// The text without quotes or comment. A secret is refused if a comment could be part of it.
    /// Throws ConfigError, which never shows the text.
    std::string value(bool secret) const;
};

/// Throws ConfigError. Sets inih's global options, so only one thread may call it at a time.
std::vector<IniEntry> read_ini_file(const std::string& path);

} // namespace trunkline::gateway
