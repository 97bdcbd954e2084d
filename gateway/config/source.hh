#pragma once

#include "gateway/config/given_values.hh"

namespace trunkline::gateway {

/// The settings as a running gateway can take them.
struct RereadConfig : LoadedConfig {
    std::vector<std::string> needs_restart; ///< These keys have kept their values from the start.
};

/// Where a gateway's settings came from, so that it can read them again. Throws ConfigError.
class ConfigSource {
public:
    /// As load_config().
    ConfigSource(std::optional<std::string> file, std::vector<std::string> defines,
                 char** environment);

    LoadedConfig at_start() const { return {resolve(started_, cores_), started_.warnings()}; }
    std::string listing() const { return started_.listing(); }

    /// Any thread may call it, wherever it is pinned.
    RereadConfig reread() const;

private:
    std::optional<std::string> file_;
    std::vector<std::string> defines_;
    char** environment_;
    std::vector<unsigned> cores_;
    GivenValues started_;
};

/// Copies the keys that reload, and writes to no other member.
void carry_live_keys(Config& to, const Config& from);

/// The keys that reload and differ.
std::vector<std::string> changed_keys(const Config& before, const Config& after);

} // namespace trunkline::gateway
