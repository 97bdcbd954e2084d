#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace trunkline::checkup {

/// A failure keeps the gateway from starting or from linking. With a warning it runs, but worse.
enum class Level : std::uint8_t { ok, warning, failure };

/// Lines for a shell, to be run in turn.
using Commands = std::vector<std::string>;

struct Finding {
    std::string_view check;
    Level level;
    std::string message;
    Commands remedy;
};

using Findings = std::vector<Finding>;

std::string as_text(const Findings& findings);
std::string as_json_line(const Findings& findings);

} // namespace trunkline::checkup
