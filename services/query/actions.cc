#include "services/query/actions.hh"

#include "services/query/registry.hh"

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

namespace trunkline::gateway::query {
namespace {

/// A call's payload, or an object within it.
class QueryParameters {
public:
    QueryParameters(std::string_view text, const std::string& what)
        : object_(nlohmann::json::parse(text.empty() ? "{}" : text, nullptr, false)) {
        if (!object_.is_object()) {
            throw std::invalid_argument(what + " is not a JSON object");
        }
    }

    std::string optional(const std::string& name) const {
        const auto found = object_.find(name);
        if (found == object_.end() || found->is_null()) {
            return {};
        }
        if (!found->is_string()) {
            throw std::invalid_argument(name + " is not a string");
        }
        return found->get<std::string>();
    }

    std::string required(const std::string& name) const {
        std::string value = optional(name);
        if (value.empty()) {
            throw std::invalid_argument(name + " is missing");
        }
        return value;
    }

private:
    nlohmann::json object_; // The ordered kind takes quadratic time to parse.
};

struct QueryRequest {
    QueryRegistry& registry;
    const QueryCall& call;
    QueryParameters given;
    std::function<void(Json results)> answer;
    std::function<void(const std::string& reason)> refuse;
};

void add_query(const QueryRequest& request, const QueryParameters& given, const std::string& id,
               const Json& results) {
    QueryDefinition definition{id};
    for (const auto& [name, field] : query_fields) {
        definition.*field = given.optional(name);
    }
    definition.tenant = request.call.tenant;
    CheckedQuery checked = request.registry.check(std::move(definition));
    checked.require(request.call.rights.get());
    for (const auto& [name, stream] : {std::pair{"input_stream", &checked.plan.input},
                                       {"output_stream", &checked.plan.output}}) {
        if (const std::string named = given.optional(name);
            !named.empty() && named != stream->name) {
            throw std::invalid_argument(name + (": the query's is " + stream->name));
        }
    }
    request.registry.add(std::move(checked), [results, answer = request.answer,
                                              refuse = request.refuse](const std::string& error) {
        error.empty() ? answer(results) : refuse(error);
    });
}

void query_add(const QueryRequest& request) {
    const std::string id = request.given.optional("id");
    add_query(request, request.given, id, {{"id", id}});
}

void query_list(const QueryRequest& request) {
    const QueryCall& call = request.call;
    const auto tenant = call.sees_all_tenants ? std::nullopt : std::optional(call.tenant);
    request.answer({{"queries", request.registry.list(tenant, call.rights.get())}});
}

void query_remove(const QueryRequest& request) {
    request.registry.remove(request.call.tenant, request.given.required("id"),
                            request.call.rights.get());
    request.answer(Json::object());
}

void cep_add(const QueryRequest& request) {
    const std::string id = to_string(boost::uuids::random_generator()()); // Like Cresco's.
    add_query(request, {request.given.required("cepparams"), "cepparams"}, id, {{"cepid", id}});
}

void cep_input(const QueryRequest& request) {
    request.registry.publish(request.call.tenant, request.given.required("cep_input_stream"),
                             request.given.required("cep_payload"), request.call.rights.get());
    request.answer(Json::object());
}

void cep_remove(const QueryRequest& request) {
    request.registry.remove(request.call.tenant, request.given.required("cepid"),
                            request.call.rights.get());
    request.answer(Json::object());
}

struct QueryAction {
    std::string_view name;
    void (*serve)(const QueryRequest&);
    const char* status_desc; // Only Cresco's have one. They answer with a status even to refuse.
};
constexpr std::array<QueryAction, 6> query_action_table{
    {{"queryadd", query_add},
     {"querylist", query_list},
     {"queryremove", query_remove},
     {"cepadd", cep_add, "CEP Active"},
     {"cepinput", cep_input, "CEP Input Accepted"},
     {"cepremove", cep_remove, "CEP Removed"}}};

Json with_status(Json results, const char* code, const std::string& description) {
    results["status_code"] = code;
    results["status_desc"] = description;
    return results;
}

} // namespace

std::vector<std::string> query_actions() {
    std::vector<std::string> names(query_action_table.size());
    std::ranges::transform(query_action_table, names.begin(), &QueryAction::name);
    return names;
}

void serve_query_call(QueryRegistry& registry, const QueryCall& call, const Answered& done) {
    const QueryAction& action =
        *std::ranges::find(query_action_table, call.action, &QueryAction::name);
    const auto answer = [done, success = action.status_desc](const Json& results) {
        done({std::nullopt, dump(success ? with_status(results, "10", success) : results)});
    };
    const auto refuse = [done, has_status = action.status_desc != nullptr](const std::string& why) {
        done(has_status ? Outcome{std::nullopt, dump(with_status({}, "9", why))}
                        : Outcome{wire::Fault::failed, why});
    };
    try {
        action.serve({registry, call, {call.payload, "the payload"}, answer, refuse});
    } catch (const std::invalid_argument& error) {
        refuse(error.what());
    } catch (const std::system_error& error) {
        refuse(error.what());
    }
}

} // namespace trunkline::gateway::query
