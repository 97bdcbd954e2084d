#include "edge/wsapi/request.hh"

#include "dataplane/selector/quoting.hh"
#include "edge/common/json_depth.hh"
#include "edge/wsapi/stream_terms.hh"
#include "wire/decimal.hh"

#include <nlohmann/json.hpp>

namespace trunkline::edge::wsapi {
namespace {

using nlohmann::json;

constexpr std::size_t echoed_failure_bytes_max = 1024;
constexpr std::size_t ident_bytes_max = 255;
constexpr std::size_t common_name_bytes_max = 64;

std::string text_of_json(const json& value) {
    return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string value_in(const Fields& fields, const std::string& name) {
    const auto found = fields.find(name);
    return found != fields.end() ? found->second : "";
}

bool is_identifier(std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80;
    });
}

} // namespace

std::optional<Fields> parse_fields(std::string_view text) {
    const json object = is_shallow_json(text) ? json::parse(text, nullptr, false) : json();
    if (!object.is_object()) {
        return std::nullopt;
    }
    Fields fields;
    for (const auto& [name, value] : object.items()) {
        if (!value.is_null()) {
            fields[name] = value.is_string() ? value.get<std::string>() : text_of_json(value);
        }
    }
    return fields;
}

std::string to_json(const Fields& fields) {
    return text_of_json(fields);
}

Request Request::parse(std::string_view text) {
    const Fields parts = parse_fields(text).value_or(Fields{});
    const std::optional<Fields> info = parse_fields(value_in(parts, "message_info"));
    const std::optional<Fields> payload = parse_fields(value_in(parts, "message_payload"));
    if (!info || !payload) {
        return {"a request is a JSON object with the objects message_info and message_payload"};
    }
    Request request{.payload = *payload};
    const std::string is_rpc = value_in(*info, "is_rpc");
    request.wants_reply = is_rpc == "true" || is_rpc == "True";
    if (const auto ms = parse_decimal<std::uint32_t>(value_in(*info, "rpc_timeout_ms")); ms > 0) {
        request.timeout_ms = *ms;
    }
    const std::string type = value_in(*info, "message_type");
    if (type == "global_controller_msgevent") {
        request.is_for_global = true;
    } else if (type == "regional_controller_msgevent") {
        request.region = value_in(*info, "region_id");
        request.agent = value_in(*info, "agent_id");
    } else if (type == "global_agent_msgevent" || type == "global_plugin_msgevent") {
        request.region = value_in(*info, "dst_region");
        request.agent = value_in(*info, "dst_agent");
    } else if (type == "regional_agent_msgevent" || type == "regional_plugin_msgevent") {
        request.agent = value_in(*info, "dst_agent");
    } else if (type != "agent_msgevent" && type != "plugin_msgevent") {
        request.error = "unknown message_type";
    }
    return request;
}

std::string Request::field(const std::string& name) const {
    return value_in(payload, name);
}

std::string Request::reply(const Fields& results) const {
    Fields all = results;
    all.insert(payload.begin(), payload.end());
    return to_json(all);
}

std::string Request::failure(unsigned status, const std::string& reason) const {
    Fields all{{"status", std::to_string(status)}, {"status_desc", reason}, {"error", reason}};
    std::ranges::copy_if(payload, std::inserter(all, all.end()), [](const auto& entry) {
        return entry.second.size() <= echoed_failure_bytes_max;
    });
    return to_json(all);
}

StreamTerms StreamTerms::parse(std::string_view text) {
    const std::optional<Fields> fields = parse_fields(text);
    if (!fields) {
        return {"the handshake is neither a JSON object nor a selector"};
    }
    StreamTerms terms{.ident_key = value_in(*fields, "ident_key"),
                      .ident_id = value_in(*fields, "ident_id"),
                      .io_type_key = value_in(*fields, "io_type_key"),
                      .input_id = value_in(*fields, "input_id"),
                      .wants_envelope = value_in(*fields, "envelope") == "true"};
    if (!is_identifier(terms.ident_key) || terms.ident_id.empty()) {
        return {"the handshake needs ident_id, and an ident_key of letters, digits, _ and $"};
    }
    if (std::max({terms.ident_key.size(), terms.ident_id.size() - 1, terms.io_type_key.size(),
                  terms.input_id.size()}) > ident_bytes_max) {
        return {"ident_id can have 256 bytes at most, and the handshake's other values 255"};
    }
    if (terms.input_id.empty()) {
        terms.io_type_key.clear();
    }
    terms.selector = terms.ident_key + "=" + dataplane::selector::string_literal(terms.ident_id);
    return terms;
}

std::string plugin_id(const std::string& node) {
    const std::string id = node + "_wsapi";
    return id.size() <= common_name_bytes_max ? id : "wsapi";
}

} // namespace trunkline::edge::wsapi
