#include "services/access/settings.hh"

#include "gateway/config/syntax.hh"
#include "services/access/rules.hh"

namespace trunkline::gateway::access {
namespace {

/// It throws std::invalid_argument for an item that it does not take.
using ItemReader = void (*)(Rule& rule, std::string_view item);

void require_text(std::string_view item) {
    if (item.empty()) {
        throw std::invalid_argument("a list cannot have an empty item; repeat the key to go on");
    }
    if (!syntax::text_line().parse(item)) {
        throw std::invalid_argument("it cannot hold control characters");
    }
}

// Whoever the client is, its names are as good as this one's.
const Variables example{"region", "agent"};

template <std::vector<std::string> Rule::* list, auto parse>
void read_grant(Rule& rule, std::string_view item) {
    parse(item, 0, example);
    (rule.*list).emplace_back(item);
}

void read_agent(Rule& rule, std::string_view item) {
    if (item.find("${") != item.npos) {
        throw std::invalid_argument("variables are for what a rule allows");
    }
    rule.agents.push_back(*parse_node(item, 0, example));
}

void read_user(Rule& rule, std::string_view item) {
    const std::optional<std::uint32_t> uid = syntax::user().parse(item);
    if (!uid && item != "*") {
        throw std::invalid_argument("it must be *, or " + syntax::user().allowed);
    }
    rule.users.push_back({uid, std::string(item)});
}

void read_service_key(Rule& rule, std::string_view item) {
    const std::optional<bool> value = syntax::boolean().parse(item);
    if (!value) {
        throw std::invalid_argument("it must be " + syntax::boolean().allowed);
    }
    rule.is_for_service_key = *value;
}

void read_tenant(Rule& rule, std::string_view item) {
    if (const std::string_view error = tls::tenant_error(item); !error.empty()) {
        throw std::invalid_argument(std::string(error));
    }
    if (!rule.tenant.empty() && rule.tenant != item) {
        throw std::invalid_argument("a rule is for one tenant");
    }
    rule.tenant = item;
}

const std::map<std::string_view, ItemReader> item_readers{
    {"agents", read_agent},
    {"call", read_grant<&Rule::call, parse_callee>},
    {"publish", read_grant<&Rule::publish, parse_names>},
    {"serve", read_grant<&Rule::serve, parse_node>},
    {"service_key", read_service_key},
    {"subscribe", read_grant<&Rule::subscribe, parse_names>},
    {"tenant", read_tenant},
    {"users", read_user}};

} // namespace

void add_rule_setting(Config& config, const IniEntry& entry) {
    std::vector<Rule>& rules = config.of<Settings>().rules;
    const std::string name(text::trim(std::string_view(entry.section).substr(rule_heading.size())));
    auto rule = std::ranges::find(rules, name, &Rule::name);
    if (rule == rules.end()) {
        rule = rules.insert(rule, {.name = name});
    }
    const auto reader = item_readers.find(entry.key);
    if (reader == item_readers.end()) {
        std::string known;
        for (const auto& [key, read] : item_readers) {
            known.append(known.empty() ? "" : ", ").append(key);
        }
        throw ConfigError(entry.origin + ": an access rule has no key " +
                          text::printable(entry.key) + "; it has " + known);
    }
    const std::string value = entry.value(false);
    for (const std::string_view item :
         value.empty() ? std::vector<std::string_view>() : text::split(value, ",")) {
        try {
            require_text(item);
            reader->second(*rule, item);
        } catch (const std::invalid_argument& error) {
            throw ConfigError(entry.origin + ": " + entry.key + " cannot have \"" +
                              text::printable(item) + "\": " + error.what());
        }
    }
}

void check_rules(const Settings& settings) {
    for (const Rule& rule : settings.rules) {
        if (rule.agents.empty() && rule.users.empty() && !rule.is_for_service_key) {
            throw ConfigError("[access " + text::printable(rule.name) +
                              "] is for nobody; give it agents, users or service_key");
        }
    }
}

} // namespace trunkline::gateway::access
