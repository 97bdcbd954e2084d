#include "protocols/wsapi/request.hh"

#include "base/text/decimal.hh"

#include <algorithm>

namespace trunkline::gateway::wsapi {
namespace {

constexpr std::size_t echoed_failure_bytes_max = 1024;
constexpr std::size_t common_name_bytes_max = 64;

} // namespace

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

std::string plugin_id(const std::string& node) {
    const std::string id = node + "_wsapi";
    return id.size() <= common_name_bytes_max ? id : "wsapi";
}

} // namespace trunkline::gateway::wsapi
