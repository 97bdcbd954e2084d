#pragma once

#include "gateway/admin/status_sight.hh"
#include "services/explain/candidate.hh"

namespace trunkline::gateway::explain {

/// Copies the subscriptions of the mesh that someone may see, on the control core, in slices that
/// each take it a short time. It keeps only keys between slices, so subscriptions and gateways may
/// come and go meanwhile.
class Walk {
public:
    Walk(const Host& host, Sight sight);

    bool is_over() const { return stage_ == Stage::over; }
    /// It can be empty before the end.
    std::vector<Candidate> next_slice();

private:
    enum class Stage : std::uint8_t { clients, durables, peers, over };

    // Each returns false if the slice is full before its end.
    bool go_through(const auto& map, auto& next_key, auto visit);
    bool take_clients();
    bool take_durables();
    bool take_peers();
    bool take_peer(wire::RunId run);

    Candidate& add(std::shared_ptr<const Site> site, const dataplane::Interest& interest,
                   std::shared_ptr<const dataplane::selector::Filter> filter);
    std::string name_of(dataplane::TaskId client) const;
    bool is_past(dataplane::TenantId tenant) const;

    const Host& host_;
    const Sight sight_;
    const TenantNames tenants_{host_, sight_};
    const dataplane::TenantId first_tenant_ = sight_.only_tenant_id.value_or(0);
    const std::shared_ptr<const Site> here_;

    Stage stage_ = Stage::clients;
    dataplane::SubscriptionKey next_client_{};
    std::pair<dataplane::TenantId, std::string> next_durable_{first_tenant_, ""};
    wire::RunId next_peer_ = 0;
    dataplane::Interest next_interest_{first_tenant_};

    std::vector<Candidate> slice_;
    std::ptrdiff_t room_ = 0; // In bytes to copy, with a charge for each look.
};

} // namespace trunkline::gateway::explain
