#include "cli/output/report.hh"
#include "cli/verbs/verbs.hh"

#include <sstream>

namespace trunkline::cli {
namespace {

/// Splits `[HOST:]PORT` into a request's `<side>_host` and `<side>_port`. The gateway checks both.
void add_address(Json& request, const std::string& side, const std::string& address) {
    const std::size_t colon = address.rfind(':');
    if (colon != std::string::npos) {
        request[side + "_host"] = address.substr(0, colon);
    }
    request[side + "_port"] = address.substr(colon + 1);
}

/// The gateway's errors use Cresco's field names, where the user typed flags.
std::string with_flag_names(std::string text) {
    for (const auto& [field, flag] : {std::pair<std::string_view, const char*>{"stunnel_id", "ID"},
                                      {"src_host", "the address in --listen"},
                                      {"src_port", "the port in --listen"},
                                      {"dst_region", "the region in --via"},
                                      {"dst_agent", "the agent in --via"},
                                      {"dst_host", "the host in --to"},
                                      {"dst_port", "the port in --to"}}) {
        if (text.starts_with(field)) {
            text.replace(0, field.size(), flag);
        }
    }
    return text;
}

void ask_own_gateway(const client::Options& gateway, const char* action, const Json& request) {
    client::Control control(gateway);
    const std::string node = parse_answer(control.status()).at("node");
    const Json answer = parse_answer(control.call(node, action, json_line(request)));
    const std::string description = answer.at("status_desc");
    if (answer.at("status") == "400") {
        throw std::invalid_argument(with_flag_names(description));
    }
    if (answer.at("status") != "10") {
        throw std::runtime_error(description);
    }
}

std::string tunnels_text(const Json& report) {
    std::ostringstream out;
    write_tunnels(out, member(report, "tunnels"));
    return out.str().substr(1);
}

} // namespace

void write_tunnels(std::ostream& out, const Json& tunnels) {
    write_section(out, "Tunnels", tunnels,
                  {"id", "end", "listen", "peer", "to", "state", "connections", "bytes_sent",
                   "bytes_received", "last_error"});
}

void tunnel_add(const client::Options& gateway, const TunnelArguments& arguments) {
    const std::size_t separator = arguments.via.find('_');
    if (separator == std::string::npos) {
        throw std::invalid_argument("--via takes a gateway's node id: REGION_AGENT");
    }
    if (arguments.to.find(':') == std::string::npos) {
        throw std::invalid_argument("--to takes HOST:PORT");
    }
    Json request{{"stunnel_id", arguments.id},
                 {"dst_region", arguments.via.substr(0, separator)},
                 {"dst_agent", arguments.via.substr(separator + 1)}};
    add_address(request, "src", arguments.listen);
    add_address(request, "dst", arguments.to);
    ask_own_gateway(gateway, "configsrctunnel", request);
}

void tunnel_remove(const client::Options& gateway, const std::string& id) {
    ask_own_gateway(gateway, "removesrctunnel", {{"stunnel_id", id}});
}

void tunnel_list(const client::Options& gateway, bool as_json) {
    const Json status = parse_answer(client::Control(gateway).status());
    print_report(json_line({{"tunnels", status.value("tunnels", Json::array())}}), as_json,
                 tunnels_text);
}

} // namespace trunkline::cli
