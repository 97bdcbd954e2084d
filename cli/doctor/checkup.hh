#pragma once

#include <optional>
#include <string>
#include <vector>

namespace trunkline::checkup {

/// Examines this host for the settings, as this process finds it, and prints the findings. False
/// if one is a failure. It changes nothing, and dials only the peers that the settings name.
bool run(const std::optional<std::string>& file, const std::vector<std::string>& defines,
         bool as_json);

} // namespace trunkline::checkup
