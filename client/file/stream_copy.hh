#pragma once

#include "base/os/descriptor.hh"

#include <functional>

namespace trunkline::client::file {

/// A regular file with all that is left to read from `stream`: the same file if it is one, or else
/// a copy without a name. A sender must be able to go back, after a loss or a restart. `check` is
/// called several times a second, and may throw. Throws std::system_error.
Descriptor as_regular_file(int stream, const std::function<void()>& check);

} // namespace trunkline::client::file
