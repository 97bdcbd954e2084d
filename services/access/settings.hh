#pragma once

#include "gateway/config/config.hh"
#include "gateway/config/ini_file.hh"

namespace trunkline::gateway::access {

inline constexpr std::string_view rule_heading = "access";

/// One `[access NAME]`. Its names still hold their variables.
struct Rule {
    struct User {
        std::optional<std::uint32_t> uid; // Nothing, for every user.
        std::string name;                 // As it was written.

        bool operator==(const User&) const = default;
    };

    std::string name;
    std::string tenant; // Empty: the gateway's own.

    std::vector<std::string> agents;
    std::vector<User> users;
    bool is_for_service_key = false;

    std::vector<std::string> publish;
    std::vector<std::string> subscribe;
    std::vector<std::string> call;
    std::vector<std::string> serve;

    bool operator==(const Rule&) const = default;
};

struct Settings {
    std::vector<Rule> rules;

    bool operator==(const Settings&) const = default;
};

/// Both throw ConfigError. The second is for what no single line shows.
void add_rule_setting(Config& config, const IniEntry& entry);
void check_rules(const Settings& settings);

} // namespace trunkline::gateway::access
