#include "services/tunnel/trace.hh"

#include "base/text/words.hh"
#include "ctrl/control_core.hh"
#include "services/cresco/adverts.hh"

#include <boost/algorithm/string/join.hpp>

namespace trunkline::gateway::tunnel {
namespace {

constexpr std::size_t trace_call_bytes = 16 * kib;

} // namespace

std::vector<dataplane::TenantId> Trace::readers_of(std::string_view tenant) const {
    std::vector readers{tls::tenant_number(tenant)};
    for (const std::string& superuser : host_.config.broker_superuser_tenants) {
        if (superuser != tenant) {
            readers.push_back(tls::tenant_number(superuser));
        }
    }
    return readers;
}

std::vector<std::string> Trace::audience() const {
    std::vector<std::string> nodes =
        host_.core.gateways_wanting(readers_of(tenant_), wire::global_topic);
    if (host_.core.wants_adverts()) {
        nodes.push_back(host_.identity.node());
    }
    return nodes;
}

std::string Trace::hops_to(const std::string& node, bool is_reversed) const {
    std::vector hops{host_.identity.node()};
    for (const std::string& hop : host_.core.path_to(node)) {
        hops.insert(is_reversed ? hops.begin() : hops.end(), hop);
    }
    return boost::algorithm::join(hops, ",");
}

void Trace::send_beacons() {
    const std::vector<std::string> nodes = audience();
    if (nodes.empty()) {
        return;
    }
    std::vector<Report> reports;
    for (const auto& [id, end] : near_.all()) {
        reports.push_back({end.definition.spec,
                           {{"type", "tunnel"},
                            {"status", end.state() == "ACTIVE" ? "ACTIVE" : "INACTIVE"},
                            {"clients", std::to_string(end.usage->connections)}}});
    }
    send(nodes, std::move(reports));
}

void Trace::send_rates(Time now) {
    const std::vector<std::string> nodes = audience();
    const Duration elapsed = now - std::exchange(last_rates_at_, now);
    const double seconds = in_ms(std::min<Duration>(elapsed, 2 * rates_interval)) / 1000;
    auto before = std::exchange(last_totals_, {});
    std::vector<Report> reports;
    for (const auto& [id, end] : near_.all()) {
        const auto& totals =
            last_totals_[id] = {end.usage->total(&Tally::sent), end.usage->total(&Tally::received)};
        for (std::size_t way = 0; way < totals.size() && !nodes.empty(); ++way) {
            const std::uint64_t bytes = totals[way] - std::min(before[id][way], totals[way]);
            reports.push_back({end.definition.spec,
                               {{"direction", way == 0 ? "src" : "dst"},
                                {"bits_per_second", std::to_string(std::llround(
                                                        8 * static_cast<double>(bytes) / seconds))},
                                {"total_bytes", std::to_string(totals[way])},
                                {"hops", hops_to(end.definition.spec.via, way == 1)}}});
        }
    }
    send(nodes, std::move(reports));
}

void Trace::send(std::vector<std::string> nodes, std::vector<Report> reports) const {
    host_.setup.post([this, audience = std::move(nodes), all = std::move(reports)] {
        for (auto next = all.begin(); next != all.end();) {
            std::string payload = tenant_;
            for (; next != all.end() && payload.size() < trace_call_bytes; ++next) {
                Fields body = Definition{next->spec}.fields();
                body.insert(next->fields.begin(), next->fields.end());
                body.insert(
                    {{"src_region", host_.identity.region}, {"src_agent", host_.identity.agent}});
                payload.append("\n").append(to_json(body));
            }
            host_.control.post([this, audience, payload] {
                for (const std::string& node : audience) {
                    call_(node, trace_action, payload, [](const Outcome&) {});
                }
            });
        }
    });
}

void Trace::on_call(std::string_view payload) {
    if (!host_.core.wants_adverts()) {
        return;
    }
    const std::vector<std::string_view> lines = text::split(payload, "\n");
    for (const dataplane::TenantId tenant : readers_of(lines.front())) {
        for (const std::string_view body : std::span(lines).subspan(1)) {
            cresco::offer_advert(host_, "stunnel_trace", body, beacon_interval, tenant);
        }
    }
}

} // namespace trunkline::gateway::tunnel
