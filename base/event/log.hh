#pragma once

#include <string>
#include <string_view>

namespace trunkline::log {

/// Lines go to standard error from a thread of their own, so a full pipe stalls nobody.
void start(const std::string& level);
void set_level(const std::string& level);

/// Writes what is queued, and ends the thread.
void finish();

/// Control characters are escaped: what a peer or a client sent cannot start a line of its own.
void debug(std::string_view text);
void info(std::string_view text);
void warn(std::string_view text);
void error(std::string_view text);

} // namespace trunkline::log
