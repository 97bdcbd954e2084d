#include "services/tunnel/actions.hh"

#include "gateway/clients/tenants.hh"

namespace trunkline::gateway::tunnel {
namespace {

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

} // namespace

const std::map<std::string, TunnelActions::Action>& TunnelActions::table() {
    static const std::map<std::string, Action> actions{
        {"configsrctunnel", &TunnelActions::add},
        {"removesrctunnel", &TunnelActions::remove_near},
        {"removedsttunnel", &TunnelActions::remove_far},
        {"listtunnels", &TunnelActions::list},
        {"gettunnelstatus", &TunnelActions::get_status},
        {"gettunnelconfig", &TunnelActions::get_config},
        {"tunnelhealthcheck", &TunnelActions::check_health},
        {"nettuning", &TunnelActions::tune}};
    return actions;
}

std::vector<std::string> TunnelActions::names() {
    std::vector<std::string> all;
    for (const auto& [name, action] : table()) {
        all.push_back(name);
    }
    return all;
}

bool TunnelActions::admits(const std::string& tenant) const {
    return tenant == own_tenant(host_.config, host_.identity) || host_.config.is_superuser(tenant);
}

void TunnelActions::serve(const std::string& action, const std::string& tenant,
                          std::string_view payload, const Answered& done) {
    const Reply reply = [done](const Fields& answer) { done({std::nullopt, render(answer)}); };
    if (!admits(tenant)) {
        reply(result("403", "tunnels are for the gateway's own tenant, and those in "
                            "broker_superuser_tenants"));
        return;
    }
    try {
        (this->*table().at(action))(parameters_of(payload), reply);
    } catch (const std::invalid_argument& error) {
        reply(result("400", error.what()));
    }
}

Fields TunnelActions::config_of(const Definition& definition) const {
    Fields config = definition.fields();
    config.insert({{"src_region", host_.identity.region},
                   {"src_agent", host_.identity.agent},
                   {"src_plugin", "stunnel"},
                   {"dst_plugin", "stunnel"}});
    return config;
}

void TunnelActions::add(const Fields& request, const Reply& reply) {
    const Definition definition = Definition::of(request);
    near_.add(definition, [this, definition, reply](const std::string& error) {
        reply(error.empty() ? success("the tunnel is listening",
                                      {{"stunnel_id", definition.spec.id},
                                       {"stunnel_config", render(config_of(definition))}})
                            : failure(error));
    });
}

void TunnelActions::remove_near(const Fields& request, const Reply& reply) {
    near_.remove(id_in(request), [reply](const std::string& error) {
        reply(error.empty() ? success("the tunnel is removed") : failure(error));
    });
}

void TunnelActions::remove_far(const Fields& request, const Reply& reply) {
    const std::string id = id_in(request);
    reply(far_.remove(id) ? success("the tunnel's connections are reset")
                          : failure("no tunnel " + id + " leads here"));
}

void TunnelActions::list(const Fields& /*request*/, const Reply& reply) {
    std::vector<Fields> tunnels;
    for (const auto& [id, end] : near_.all()) {
        tunnels.push_back({{"stunnel_id", id}, {"status", std::string(end.state())}});
    }
    reply(success("the tunnels that listen here", {{"tunnels", render(tunnels)}}));
}

std::string TunnelActions::state_of(const std::string& id) const {
    if (const auto found = near_.all().find(id); found != near_.all().end()) {
        return std::string(found->second.state());
    }
    return far_.has(id) ? "ACTIVE" : "";
}

void TunnelActions::get_status(const Fields& request, const Reply& reply) {
    const std::string id = id_in(request);
    const std::string state = state_of(id);
    reply(state.empty()
              ? failure("there is no tunnel " + id, {{"tunnel_status", "UNKNOWN"}})
              : success("the tunnel is " + state, {{"stunnel_id", id}, {"tunnel_status", state}}));
}

void TunnelActions::get_config(const Fields& request, const Reply& reply) {
    const std::string id = id_in(request);
    const auto found = near_.all().find(id);
    reply(found == near_.all().end()
              ? failure("no tunnel " + id + " listens here")
              : success("the tunnel's config",
                        {{"stunnel_id", id},
                         {"tunnel_config", render(config_of(found->second.definition))}}));
}

void TunnelActions::check_health(const Fields& request, const Reply& reply) {
    const std::string id = id_in(request);
    const std::string state = state_of(id);
    reply(state == "ACTIVE" ? success("the tunnel is ACTIVE")
          : state.empty()   ? failure("there is no tunnel " + id)
                            : failure("the tunnel is " + state));
}

void TunnelActions::tune(const Fields& request, const Reply& reply) {
    ConnectionTable::Tuning tuning = table_.tuning();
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
    table_.tuning() = tuning;
    reply(success("new connections get these sizes",
                  {{"net_socket_buffer_bytes", std::to_string(tuning.socket_buffer_bytes)},
                   {"net_read_chunk_bytes", std::to_string(tuning.segment_bytes)},
                   {"net_write_high_water_bytes", std::to_string(tuning.window_bytes)}}));
}

} // namespace trunkline::gateway::tunnel
