#pragma once

#include "gateway/config/given_values.hh"

namespace trunkline::gateway::query {

/// A windowed query as a user gives it, unchecked. Cresco's `cepparams` lend their names.
struct QueryDefinition {
    std::string id;
    std::string tenant; ///< Empty: the gateway's own.
    std::string query;
    std::string input_stream_desc;
    std::string output_stream_desc; ///< Empty: whatever the query selects.
    std::string topic;              ///< Empty: global.event.
    std::string output_topic;       ///< Empty: as `topic`.
    std::string origin;             ///< `file:line`, if it is from the configuration.

    /// A section that has only moved in its file is the same query.
    bool operator==(const QueryDefinition& other) const;
};

/// Their names in a section of the configuration, in a call and in the saved file.
inline constexpr auto query_fields =
    std::to_array<std::pair<const char*, std::string QueryDefinition::*>>(
        {{"tenant", &QueryDefinition::tenant},
         {"query", &QueryDefinition::query},
         {"input_stream_desc", &QueryDefinition::input_stream_desc},
         {"output_stream_desc", &QueryDefinition::output_stream_desc},
         {"topic", &QueryDefinition::topic},
         {"output_topic", &QueryDefinition::output_topic}});

struct Settings {
    unsigned queries_max{};
    unsigned groups_max{};
    std::size_t memory_bytes{};
    std::vector<QueryDefinition> queries; ///< From the file's `[query ID]` sections.

    bool operator==(const Settings& other) const {
        return std::tie(queries_max, groups_max, memory_bytes) ==
                   std::tie(other.queries_max, other.groups_max, other.memory_bytes) &&
               std::ranges::is_permutation(queries, other.queries);
    }
};

inline constexpr std::string_view query_heading = "query";

std::vector<Key> keys();

/// Takes a line of a `[query ID]` section. Throws ConfigError.
void add_query_setting(Config& config, const IniEntry& entry);

} // namespace trunkline::gateway::query
