#pragma once

#include "services/tunnel/near_ends.hh"

namespace trunkline::gateway::tunnel {

inline constexpr const char* trace_action = "tunnel.trace";

/// Cresco's `stunnel_trace` frames. As with advertisements, each gateway makes them for those of
/// its own subscribers that ask, so that a plain reader of global.event gets only what was
/// published. Their bodies go by call to the gateways that may have such subscribers.
class Trace {
public:
    static constexpr std::chrono::seconds beacon_interval{3};
    static constexpr std::chrono::seconds rates_interval{5};

    /// `tenant` and superusers may read about this gateway's tunnels.
    Trace(const Host& host, const NearEnds& near, std::string tenant, CallGateway call)
        : host_(host), near_(near), tenant_(std::move(tenant)), call_(std::move(call)) {}

    void send_beacons();
    void send_rates(Time now);

    /// The payload is a tenant and then bodies, a line each.
    void on_call(std::string_view payload);

private:
    /// What a body holds beside the tunnel's ends.
    struct Report {
        TunnelSpec spec;
        Fields fields;
    };

    std::vector<dataplane::TenantId> readers_of(std::string_view tenant) const;
    std::vector<std::string> audience() const;
    std::string hops_to(const std::string& node, bool is_reversed) const;
    void send(std::vector<std::string> nodes, std::vector<Report> reports) const;

    const Host& host_;

    const NearEnds& near_;
    std::string tenant_;
    CallGateway call_;
    std::map<std::string, std::array<std::uint64_t, 2>> last_totals_;
    Time last_rates_at_{};
};

} // namespace trunkline::gateway::tunnel
