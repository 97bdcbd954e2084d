#include "services/access/rules.hh"

#include "base/text/words.hh"
#include "gateway/clients/tenants.hh"
#include "wire/wildcard.hh"

namespace trunkline::gateway::access {
namespace {

// A name with one of these would reach into other clients' names.
constexpr std::string_view special_characters = ".*>,:";

std::optional<std::string> expand(std::string_view item, const Variables& variables) {
    std::string expanded;
    bool is_whole = true;
    for (std::size_t at = item.find("${"); at != item.npos; at = item.find("${")) {
        const std::string_view variable = item.substr(at, item.find('}', at) + 1 - at);
        if (variable != "${agent}" && variable != "${region}") {
            throw std::invalid_argument("the variables are ${agent} and ${region}");
        }
        const std::string& value = variable == "${agent}" ? variables.agent : variables.region;
        is_whole &= !value.empty() && value.find_first_of(special_characters) == std::string::npos;
        expanded.append(item.substr(0, at)).append(value);
        item.remove_prefix(at + variable.size());
    }
    return is_whole ? std::optional(expanded.append(item)) : std::nullopt;
}

/// Takes `T.<tenant>.` off the front. Nothing stands for every tenant.
std::optional<TenantId> take_named_tenant(std::string_view& item, TenantId own) {
    if (!item.starts_with("T.")) {
        return own;
    }
    const std::string_view named = item.substr(2, item.find('.', 2) - 2);
    if ((named != "*" && !tls::tenant_error(named).empty()) || item.size() < named.size() + 4) {
        throw std::invalid_argument("a name that starts with T. must be T.<tenant>.<name>");
    }
    item.remove_prefix(named.size() + 3);
    return named == "*" ? std::nullopt : std::optional(tls::tenant_number(named));
}

/// What the rule's variables are for that client, if the rule is for it.
std::optional<Variables> match(const Rule& rule, const Principal& client,
                               const tls::Identity& gateway) {
    if (const std::optional<tls::Identity>& certificate = client.certificate) {
        const bool is_named =
            std::ranges::any_of(rule.agents, [node = certificate->node()](const auto& pattern) {
                return dataplane::matches_glob(pattern, node);
            });
        return is_named ? std::optional(Variables{certificate->region, certificate->agent})
                        : std::nullopt;
    }
    if (!client.uid) {
        return rule.is_for_service_key ? std::optional(Variables{gateway.region}) : std::nullopt;
    }
    auto user = std::ranges::find(rule.users, client.uid, &Rule::User::uid);
    if (user != rule.users.end()) {
        return Variables{gateway.region, user->name};
    }
    user = std::ranges::find(rule.users, "*", &Rule::User::name);
    return user != rule.users.end()
               ? std::optional(Variables{gateway.region, std::to_string(*client.uid)})
               : std::nullopt;
}

void grant(auto& grants, const std::vector<std::string>& items, auto parse, TenantId own,
           const Variables& variables) {
    for (const std::string& item : items) {
        try {
            if (auto parsed = parse(item, own, variables)) {
                grants.push_back(std::move(*parsed));
            }
        } catch (const std::invalid_argument&) {
            continue; // This client's name makes it too long, so it could match nothing.
        }
    }
}

} // namespace

std::optional<Rights::Names> parse_names(std::string_view item, TenantId own,
                                         const Variables& variables) {
    Rights::Names names;
    for (const wire::Spelling& spelling : {wire::path_spelling, wire::uri_spelling}) {
        if (const auto named =
                names.kind ? std::nullopt : wire::Destination::parse(item, spelling)) {
            names.kind = named->kind;
            item = named->bare_name;
        }
    }
    if (names.kind && wire::is_temporary(*names.kind)) {
        throw std::invalid_argument("temporary destinations need no rule");
    }
    names.tenant = take_named_tenant(item, own);
    const std::optional<std::string> wildcard = expand(item, variables);
    if (!wildcard) {
        return std::nullopt;
    }
    std::string_view error = wire::wildcard_error(*wildcard);
    if (wire::shard_in_topic(*wildcard) || *wildcard == "global.event.*") {
        error = "a rule is for all of global.event, and cannot name its shards";
    } else if (wildcard->find_first_of(text::spaces) != std::string::npos &&
               wire::is_wildcard(*wildcard) && !error.empty()) {
        error = "put commas between names";
    }
    if (!error.empty()) {
        throw std::invalid_argument(std::string(error));
    }
    names.wildcard = *wildcard;
    return names;
}

std::optional<Rights::Callee> parse_callee(std::string_view item, TenantId own,
                                           const Variables& variables) {
    const std::optional<TenantId> tenant = take_named_tenant(item, own);
    const std::size_t colon = item.rfind(':');
    const std::string_view action = colon != item.npos ? item.substr(colon + 1) : "";
    if (colon != item.npos && action.empty()) {
        throw std::invalid_argument("an action, or *, must follow the colon");
    }
    const std::optional<std::string> node = parse_node(item.substr(0, colon), own, variables);
    const std::optional<std::string> expanded = expand(action, variables);
    return node && expanded ? std::optional(Rights::Callee{tenant, *node, *expanded})
                            : std::nullopt;
}

std::optional<std::string> parse_node(std::string_view item, TenantId /*own*/,
                                      const Variables& variables) {
    if (item.find_first_of("_*") == item.npos) {
        throw std::invalid_argument("a node id is REGION_AGENT, with * for any characters");
    }
    return expand(item, variables);
}

std::optional<Rights> rights_of(const Principal& client, const Config& config,
                                const tls::Identity& gateway) {
    const TenantId own = client.access.tenant_id;
    Rights rights{.own_tenant = own};
    bool has_rules = false;
    bool is_named = false;
    bool is_user_named = false;
    for (const Rule& rule : config.of<Settings>().rules) {
        if (config.tenant_of(rule.tenant, own_tenant(config, gateway)) != client.tenant()) {
            continue;
        }
        has_rules = true;
        if (const std::optional<Variables> variables = match(rule, client, gateway)) {
            is_named = true;
            is_user_named |=
                client.uid && std::ranges::count(rule.users, client.uid, &Rule::User::uid) > 0;
            grant(rights.publish, rule.publish, parse_names, own, *variables);
            grant(rights.subscribe, rule.subscribe, parse_names, own, *variables);
            grant(rights.call, rule.call, parse_callee, own, *variables);
            grant(rights.serve, rule.serve, parse_node, own, *variables);
        }
    }
    if (is_named && client.certificate) {
        rights.serve.push_back(client.certificate->node());
    }
    // Whoever can rewrite the rules is bound by them only on request.
    const bool is_exempt = client.origin == ClientOrigin::gateway ||
                           (client.origin == ClientOrigin::owner && !is_user_named);
    return has_rules && !is_exempt ? std::optional(std::move(rights)) : std::nullopt;
}

} // namespace trunkline::gateway::access
