#include "services/query/settings.hh"

#include <algorithm>
#include <utility>

namespace trunkline::gateway::query {

bool QueryDefinition::operator==(const QueryDefinition& other) const {
    return id == other.id && std::ranges::all_of(query_fields, [&](const auto& field) {
               return this->*field.second == other.*field.second;
           });
}

std::vector<Key> keys() {
    using namespace syntax;
    return {
        live("queries_max", &Settings::queries_max, "64", number(0, 1024)),
        key("query_groups_max", &Settings::groups_max, "10000", number(1, 10000000)),
        key("query_memory_bytes", &Settings::memory_bytes, "16 MiB", bytes(64 * kib, 4 * gib)),
    };
}

void add_query_setting(Config& config, const IniEntry& entry) {
    std::vector<QueryDefinition>& queries = config.of<Settings>().queries;
    const std::string_view section = entry.section;
    const std::string id(
        text::trim(section.substr(std::min(section.size(), query_heading.size() + 1))));
    auto query = std::ranges::find(queries, id, &QueryDefinition::id);
    if (query == queries.end()) {
        query = queries.insert(query, {.id = id, .origin = entry.origin});
    }
    std::string known;
    for (const auto& [name, field] : query_fields) {
        if (name != entry.key) {
            known.append(known.empty() ? "" : ", ").append(name);
            continue;
        }
        // A query's own `#` and `;` start no comment.
        const bool is_verbatim =
            field == &QueryDefinition::query && entry.text.find_first_of("'\"") != 0;
        const std::string value = is_verbatim ? entry.text : entry.value(false);
        if (const std::string earlier = std::exchange((*query).*field, value);
            !earlier.empty() && earlier != value) {
            throw ConfigError(entry.origin + ": " + entry.key + " already has another value");
        }
        return;
    }
    throw ConfigError(entry.origin + ": a query has no key " + text::printable(entry.key) +
                      "; it has " + known + ", each on one line");
}

} // namespace trunkline::gateway::query
