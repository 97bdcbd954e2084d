#pragma once

#include "services/tunnel/far_ends.hh"
#include "services/tunnel/near_ends.hh"

namespace trunkline::gateway::tunnel {

/// Cresco's stunnel actions, which `trunkline tunnel` uses too. A request and its answer are flat
/// JSON objects of strings, and the answer's `status` says how it went.
class TunnelActions {
public:
    TunnelActions(const Host& host, ConnectionTable& table, NearEnds& near, FarEnds& far)
        : host_(host), table_(table), near_(near), far_(far) {}

    static std::vector<std::string> names();

    /// A tunnel opens a port on this host, so it is for the gateway's own tenant and superusers.
    bool admits(const std::string& tenant) const;

    void serve(const std::string& action, const std::string& tenant, std::string_view payload,
               const Answered& done);

    /// A tunnel's config as Cresco's clients know it.
    Fields config_of(const Definition& definition) const;

private:
    using Reply = std::function<void(Fields)>;
    using Action = void (TunnelActions::*)(const Fields& request, const Reply& reply);

    static const std::map<std::string, Action>& table();

    void add(const Fields& request, const Reply& reply);
    void remove_near(const Fields& request, const Reply& reply);
    void remove_far(const Fields& request, const Reply& reply);
    void list(const Fields& request, const Reply& reply);
    void get_status(const Fields& request, const Reply& reply);
    void get_config(const Fields& request, const Reply& reply);
    void check_health(const Fields& request, const Reply& reply);
    void tune(const Fields& request, const Reply& reply);

    /// Empty if there is no such tunnel, near or far.
    std::string state_of(const std::string& id) const;

    const Host& host_;
    ConnectionTable& table_;
    NearEnds& near_;
    FarEnds& far_;
};

} // namespace trunkline::gateway::tunnel
