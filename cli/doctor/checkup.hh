#pragma once

#include <optional>
#include <string>
#include <vector>

namespace trunkline::checkup {

/// Examines this host for the settings, as this process finds it, and prints the findings. False
/// if one is a failure. It changes nothing, and dials only the peers that the settings name.
bool run(const std::optional<std::string>& file, const std::vector<std::string>& defines,
         bool as_json);

/// Prints the commands that set this host up for the settings' DPDK ports, or becomes a shell that
/// runs them. Throws std::runtime_error.
void set_up(const std::optional<std::string>& file, const std::vector<std::string>& defines,
            bool should_apply);

} // namespace trunkline::checkup
