#include "services/query/checked_query.hh"

#include "base/text/words.hh"
#include "gateway/clients/tenants.hh"
#include "wire/topic.hh"

#include <set>

namespace trunkline::gateway::query {
namespace {

/// A UUID fits, and so does a section's heading, which inih cuts at 49 bytes.
constexpr std::size_t id_bytes_max = 40;

void require_no(std::string_view error, const char* field) {
    if (!error.empty()) {
        throw std::invalid_argument(field + (": " + std::string(error)));
    }
}

template <typename Parse>
auto parse_field(const char* field, const std::string& text, Parse parse) {
    require_no(text.empty() ? "it is missing" : "", field);
    try {
        return parse(text);
    } catch (const SyntaxError& error) {
        throw std::invalid_argument(field + (", " + std::string(error.what())));
    }
}

std::string list_of(const Attributes& attributes) {
    std::string list;
    for (const auto& [name, type] : attributes) {
        list.append(list.empty() ? "" : ", ").append(name).append(" ").append(name_of(type));
    }
    return list;
}

Plan plan_for(const QueryDefinition& definition) {
    const Attributes input =
        parse_field("input_stream_desc", definition.input_stream_desc, parse_attributes);
    Plan plan = parse_field("query", definition.query,
                            [&](std::string_view text) { return parse_query(text, input); });
    if (!definition.output_stream_desc.empty() &&
        parse_field("output_stream_desc", definition.output_stream_desc, parse_attributes) !=
            plan.output.attributes) {
        throw std::invalid_argument("output_stream_desc: the query selects " +
                                    list_of(plan.output.attributes));
    }
    return plan;
}

/// Without the tenant's prefix, so that one topic has one name.
std::string plain_topic(const char* field, std::string_view name, const dataplane::Access& access,
                        const Config& config) {
    const dataplane::Access::Resolved resolved = access.resolve(name);
    require_no(resolved.is_forbidden ? "a query stays within its tenant" : resolved.error, field);
    const bool has_shard =
        wire::shard_in_topic(resolved.topic).value_or(0) < config.dataplane_shards;
    require_no(has_shard ? "" : "this gateway has no such shard", field);
    return std::string(resolved.topic);
}

bool writes_to(const CheckedQuery& writer, const CheckedQuery& reader) {
    const auto whole = [](std::string_view topic) {
        return dataplane::Access{}.address(topic).topic;
    };
    return writer.plan.output.name == reader.plan.input.name &&
           writer.definition.tenant == reader.definition.tenant &&
           whole(writer.definition.output_topic) == whole(reader.definition.topic);
}

} // namespace

CheckedQuery::CheckedQuery(QueryDefinition given, const Config& config, std::string_view own_tenant)
    : definition(std::move(given)) {
    auto& [id, tenant, source, input_desc, output_desc, topic, output_topic, origin] = definition;
    if (id.empty() || id.size() > id_bytes_max || !text::is_name(id, "-._")) {
        throw std::invalid_argument("a query's id has 1 to 40 letters, digits and any of \"-._\"");
    }
    tenant = config.tenant_of(tenant, own_tenant);
    require_no(tls::tenant_error(tenant), "tenant");
    access = access_within(tenant, config);
    topic = plain_topic("topic", topic.empty() ? wire::global_topic : topic, access, config);
    output_topic =
        plain_topic("output_topic", output_topic.empty() ? topic : output_topic, access, config);
    plan = plan_for(definition);
}

bool CheckedQuery::is_within(const Rights* rights) const {
    return rights == nullptr || (rights->may_subscribe(access.tenant_id, definition.topic) &&
                                 rights->may_publish(access.tenant_id, definition.output_topic));
}

void CheckedQuery::require(const Rights* rights) const {
    require_no(refusal_to_subscribe(rights, access.tenant_id, definition.topic), "topic");
    require_no(refusal_to_publish(rights, access.tenant_id, definition.output_topic),
               "output_topic");
}

void CheckedQuery::refuse_loop(std::span<const CheckedQuery* const> others) const {
    std::set<const CheckedQuery*> reached;
    for (std::vector<const CheckedQuery*> next{this}; !next.empty();) {
        const CheckedQuery& writer = *next.back();
        next.pop_back();
        if (writes_to(writer, *this)) {
            throw std::invalid_argument(
                "the query would feed itself" +
                (&writer == this ? "" : ", through the query " + writer.definition.id));
        }
        for (const CheckedQuery* reader : others) {
            if (writes_to(writer, *reader) && reached.insert(reader).second) {
                next.push_back(reader);
            }
        }
    }
}

std::vector<CheckedQuery> check_configured_queries(const Config& config,
                                                   std::string_view own_tenant) {
    std::vector<CheckedQuery> checked;
    std::vector<const CheckedQuery*> earlier;
    checked.reserve(config.of<Settings>().queries.size());
    for (const QueryDefinition& definition : config.of<Settings>().queries) {
        try {
            checked.emplace_back(definition, config, own_tenant).refuse_loop(earlier);
            earlier.push_back(&checked.back());
        } catch (const std::invalid_argument& error) {
            throw ConfigError(definition.origin + ": [query " + text::printable(definition.id) +
                              "]: " + error.what());
        }
    }
    return checked;
}

} // namespace trunkline::gateway::query
