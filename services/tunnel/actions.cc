#include "services/tunnel/actions.hh"

#include "base/text/json.hh"
#include "gateway/clients/tenants.hh"

#include <ranges>

namespace trunkline::gateway::tunnel {
namespace {

using Reply = std::function<void(Fields)>;

Fields result(const char* status, const std::string& description, Fields more = {}) {
    more.insert({{"status", status}, {"status_desc", description}});
    return more;
}

Fields success(const std::string& description, Fields more = {}) {
    return result("10", description, std::move(more));
}

Fields failure(const std::string& description, Fields more = {}) {
    return result("9", description, std::move(more));
}

/// Cresco prefixes parameters with `action_`, except inside `action_tunnel_config`.
Fields parameters_of(std::string_view payload) {
    constexpr std::string_view prefix = "action_";
    Fields parameters;
    for (const auto& [name, value] : parse_fields(payload)) {
        if (name.starts_with(prefix)) {
            parameters[name.substr(prefix.size())] = value;
        } else {
            parameters.emplace(name, value);
        }
    }
    if (const auto config = parameters.find("tunnel_config"); config != parameters.end()) {
        Fields inner = parse_fields(config->second);
        inner.merge(parameters);
        return inner;
    }
    return parameters;
}

/// A tunnel's config as Cresco's clients know it.
Fields config_of(const Host& host, const Definition& definition) {
    Fields config = definition.fields();
    config.insert({{"src_region", host.identity.region},
                   {"src_agent", host.identity.agent},
                   {"src_plugin", "stunnel"},
                   {"dst_plugin", "stunnel"}});
    return config;
}

void add_near(const TunnelActions& tunnels, const Fields& request, const Reply& reply) {
    const Definition definition = Definition::of(request);
    tunnels.near.add(definition, [&host = tunnels.host, definition,
                                  reply](const std::string& error) {
        reply(error.empty() ? success("the tunnel is listening",
                                      {{"stunnel_id", definition.spec.id},
                                       {"stunnel_config", to_json(config_of(host, definition))}})
                            : failure(error));
    });
}

void remove_near(const TunnelActions& tunnels, const Fields& request, const Reply& reply) {
    tunnels.near.remove(id_in(request), [reply](const std::string& error) {
        reply(error.empty() ? success("the tunnel is removed") : failure(error));
    });
}

void remove_far(const TunnelActions& tunnels, const Fields& request, const Reply& reply) {
    const std::string id = id_in(request);
    reply(tunnels.far.remove(id) ? success("the tunnel's connections are reset")
                                 : failure("no tunnel " + id + " leads here"));
}

void list_near(const TunnelActions& tunnels, const Fields& /*request*/, const Reply& reply) {
    std::vector<Fields> listed;
    for (const auto& [id, end] : tunnels.near.all()) {
        listed.push_back({{"stunnel_id", id}, {"status", std::string(end.state())}});
    }
    reply(success("the tunnels that listen here", {{"tunnels", dump(listed)}}));
}

/// Empty if there is no such tunnel, near or far.
std::string state_of(const TunnelActions& tunnels, const std::string& id) {
    if (const auto found = tunnels.near.all().find(id); found != tunnels.near.all().end()) {
        return std::string(found->second.state());
    }
    return tunnels.far.has(id) ? "ACTIVE" : "";
}

void get_status(const TunnelActions& tunnels, const Fields& request, const Reply& reply) {
    const std::string id = id_in(request);
    const std::string state = state_of(tunnels, id);
    reply(state.empty()
              ? failure("there is no tunnel " + id, {{"tunnel_status", "UNKNOWN"}})
              : success("the tunnel is " + state, {{"stunnel_id", id}, {"tunnel_status", state}}));
}

void get_config(const TunnelActions& tunnels, const Fields& request, const Reply& reply) {
    const std::string id = id_in(request);
    const auto found = tunnels.near.all().find(id);
    reply(found == tunnels.near.all().end()
              ? failure("no tunnel " + id + " listens here")
              : success("the tunnel's config",
                        {{"stunnel_id", id},
                         {"tunnel_config",
                          to_json(config_of(tunnels.host, found->second.definition))}}));
}

void check_health(const TunnelActions& tunnels, const Fields& request, const Reply& reply) {
    const std::string id = id_in(request);
    const std::string state = state_of(tunnels, id);
    reply(state == "ACTIVE" ? success("the tunnel is ACTIVE")
          : state.empty()   ? failure("there is no tunnel " + id)
                            : failure("the tunnel is " + state));
}

void tune(const TunnelActions& tunnels, const Fields& request, const Reply& reply) {
    ConnectionTable::Tuning tuning = tunnels.table.tuning();
    // Cresco takes any size, so one past our range gets the nearest.
    const auto take = [&](const char* name, std::size_t& setting, std::size_t least,
                          std::size_t most) {
        if (request.contains(name)) {
            setting = std::clamp<std::size_t>(field(request, name, syntax::number(1, INT64_MAX)),
                                              least, most);
        }
    };
    take("net_socket_buffer_bytes", tuning.socket_buffer_bytes, 4 * kib, 64 * mib);
    take("net_read_chunk_bytes", tuning.segment_bytes, kib, segment_bytes_max);
    take("net_write_high_water_bytes", tuning.window_bytes, window_bytes_min, syntax::gib);
    tunnels.table.tuning() = tuning;
    reply(success("new connections get these sizes",
                  {{"net_socket_buffer_bytes", std::to_string(tuning.socket_buffer_bytes)},
                   {"net_read_chunk_bytes", std::to_string(tuning.segment_bytes)},
                   {"net_write_high_water_bytes", std::to_string(tuning.window_bytes)}}));
}

const std::map<std::string, void (*)(const TunnelActions&, const Fields&, const Reply&)>
    action_table{{"configsrctunnel", add_near},       {"removesrctunnel", remove_near},
                 {"removedsttunnel", remove_far},     {"listtunnels", list_near},
                 {"gettunnelstatus", get_status},     {"gettunnelconfig", get_config},
                 {"tunnelhealthcheck", check_health}, {"nettuning", tune}};

} // namespace

std::vector<std::string> TunnelActions::names() {
    const auto keys = action_table | std::views::keys;
    return {keys.begin(), keys.end()};
}

bool TunnelActions::admits(const std::string& tenant) const {
    return tenant == own_tenant(host.config, host.identity) || host.config.is_superuser(tenant);
}

void TunnelActions::serve(const std::string& action, const std::string& tenant,
                          std::string_view payload, const Answered& done) const {
    const Reply reply = [done](const Fields& answer) { done({std::nullopt, to_json(answer)}); };
    if (!admits(tenant)) {
        reply(result("403", "tunnels are for the gateway's own tenant, and those in "
                            "broker_superuser_tenants"));
        return;
    }
    try {
        action_table.at(action)(*this, parameters_of(payload), reply);
    } catch (const std::invalid_argument& error) {
        reply(result("400", error.what()));
    }
}

} // namespace trunkline::gateway::tunnel
