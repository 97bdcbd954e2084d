#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

namespace trunkline::ctrl {

struct IniEntry;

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

    bool operator==(const QueryDefinition&) const = default;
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

bool is_query_section(std::string_view section);

/// Takes a line of a `[query ID]` section. Throws ConfigError.
void add_query_setting(std::vector<QueryDefinition>& queries, const IniEntry& entry);

} // namespace trunkline::ctrl
