#pragma once

#include "gateway/config/ini_file.hh"
#include "gateway/config/keys.hh"

#include <map>

namespace trunkline::gateway {

struct ModuleType;

/// The value that each key was last given, and where. Sources are added weakest first. Every value
/// is checked as it comes, even one that a later source overrides. Throws ConfigError.
class GivenValues {
public:
    GivenValues(const std::optional<std::string>& file, const std::vector<std::string>& defines,
                char** environment);

    /// Goes back to the values in `running` for all that a reload cannot change. Returns the names
    /// of those that differed.
    std::vector<std::string> keep_fixed(const GivenValues& running);

    /// The given values over the table's defaults.
    Config to_config() const;
    const std::vector<std::string>& warnings() const { return warnings_; }
    /// A line for each key that was given, with its value and its origin. Secrets are hidden.
    std::string listing() const;

    /// Whether the key was given a value that is not empty.
    bool has(std::string_view key) const;
    /// An error that starts with where the key was given.
    ConfigError error(std::string_view key, const std::string& problem) const;

private:
    enum class Source : std::uint8_t { file, environment, define };
    struct Given {
        Source source;
        std::string origin;
        std::string value;
    };

    void add_file(const std::string& path);
    void add_environment(char** environment);
    void add_defines(const std::vector<std::string>& defines);

    std::string_view value_of(const Key& key) const;
    /// Warns if there is no such key.
    const Key* look_up(std::string_view name, const std::string& origin);
    void set(const Key& key, Given given);

    std::map<std::string_view, Given> given_;
    std::map<const ModuleType*, std::vector<IniEntry>> sections_;
    std::vector<std::string> warnings_;
};

/// Checks the keys against each other, and fills in those that follow from others. `cores` are the
/// ones that the process may use. Throws ConfigError.
Config resolve(const GivenValues& given, std::span<const unsigned> cores);

/// For a DPDK port whose keys start with `prefix`.
void check_dpdk(const GivenValues& given, const std::string& prefix, const IpAddress& ip,
                std::uint8_t prefix_length, const IpAddress& router);

} // namespace trunkline::gateway
