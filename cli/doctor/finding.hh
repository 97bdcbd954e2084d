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

/// Adds the findings of one named check to a list.
struct Check {
    std::string_view name;
    Findings& findings;
    std::size_t count_before = findings.size();

    void add(Level level, std::string message, Commands remedy = {}) const {
        findings.push_back({name, level, std::move(message), std::move(remedy)});
    }
    void pass(const std::string& message) const { add(Level::ok, message); }
    void warn(const std::string& why, const Commands& fix) const { add(Level::warning, why, fix); }
    void fail(const std::string& why, const Commands& fix) const { add(Level::failure, why, fix); }

    bool has_found_nothing() const { return findings.size() == count_before; }
};

} // namespace trunkline::checkup
