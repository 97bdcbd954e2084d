#include "base/text/words.hh"
#include "gateway/config/config.hh"
#include "gateway/config/ini_file.hh"

#include <algorithm>

namespace trunkline::ctrl {
namespace {

constexpr std::string_view query_heading = "query";

} // namespace

bool is_query_section(std::string_view section) {
    return text::leading_name(section, "-_") == query_heading;
}

void add_query_setting(std::vector<QueryDefinition>& queries, const IniEntry& entry) {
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

} // namespace trunkline::ctrl
