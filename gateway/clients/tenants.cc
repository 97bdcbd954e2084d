#include "gateway/clients/tenants.hh"

#include "base/os/peer_user.hh"

namespace trunkline::gateway {

std::string_view own_tenant(const Config& config, const tls::Identity& identity) {
    if (!config.tenant_namespacing) {
        return tls::default_tenant;
    }
    return config.tenant_id.empty() ? identity.tenant : config.tenant_id;
}

dataplane::Access access_within(std::string_view tenant, const Config& config) {
    return {.tenant = decltype(dataplane::Access::tenant)(tenant),
            .tenant_id = tls::tenant_number(tenant),
            .has_namespaces = config.tenant_namespacing};
}

ClientIdentity ClientIdentity::at(std::string address, const tls::Session* session,
                                  std::optional<std::uint32_t> uid) {
    if (session == nullptr || session->cert_chain().empty()) {
        return {std::move(address),
                uid,
                {},
                {},
                uid && is_owner(*uid) ? ClientOrigin::owner : ClientOrigin::outside};
    }
    return {std::move(address), uid, session->peer(), session->cert_chain()};
}

std::string_view tenant_of(const ClientIdentity& client, const Config& config,
                           const tls::Identity& gateway) {
    if (config.tenant_namespacing && client.certificate) {
        return client.certificate->tenant;
    }
    const auto user = std::ranges::find(config.tenant_users, client.uid, &TenantUser::uid);
    return config.tenant_namespacing && user != config.tenant_users.end()
               ? std::string_view(user->tenant)
               : own_tenant(config, gateway);
}

std::size_t Tenants::quota(std::string_view tenant, unsigned configured,
                           unsigned gateway_max) const {
    if (configured > 0) {
        return configured;
    }
    return tenant == own_tenant(host_.config, host_.identity) ? SIZE_MAX : (gateway_max + 1) / 2;
}

std::size_t Tenants::subscriptions_allowed(std::string_view tenant) const {
    return quota(tenant, host_.config.tenant_subscriptions_max, host_.config.subscriptions_max);
}

// Rights that have not changed stay the same object, which is how Clients can tell.
void Tenants::bind(Principal& principal) const {
    std::shared_ptr<const dataplane::Rights>& held = principal.access.rights;
    if (std::optional<dataplane::Rights> rights = rights_of(principal, host_.config)) {
        rights->refusals = refusals_;
        held = held && *held == *rights
                   ? held
                   : std::make_shared<const dataplane::Rights>(std::move(*rights));
    } else {
        held = nullptr;
    }
}

void Tenants::reconfigure() {
    for (const Counts& counts : *admitted_) {
        for (Principal* principal : counts.principals) {
            bind(*principal);
        }
    }
    for (const auto& [tenant, weak] : quotas_) {
        if (const auto shared = weak.lock()) {
            shared->set_count_max(subscriptions_allowed(tenant));
        }
    }
}

std::shared_ptr<dataplane::SubscriptionQuota>
Tenants::subscription_quota(const std::string& tenant) {
    std::erase_if(quotas_, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<dataplane::SubscriptionQuota> shared = quotas_[tenant].lock();
    if (!shared) {
        quotas_[tenant] = shared =
            std::make_shared<dataplane::SubscriptionQuota>(subscriptions_allowed(tenant));
    }
    return shared;
}

Tenants::Admission Tenants::admit(const ClientIdentity& client, wire::ConnectionRole role) {
    const Config& config = host_.config;
    // A reload may have come since its handshake began.
    if (const std::string_view fault = host_.trust.fault_in(client.cert_chain); !fault.empty()) {
        return {.error = std::string(fault), .refusal = Refusal::tls};
    }
    const std::string tenant(tenant_of(client, config, host_.identity));
    const std::shared_ptr<Counts> counts(admitted_, &admitted_->at(static_cast<std::size_t>(role)));
    if (counts->principals.size() >= config.clients_max) {
        return {.error = "the gateway has reached clients_max"};
    }
    unsigned& taken = counts->by_tenant[tenant];
    if (taken >= quota(tenant, config.tenant_clients_max, config.clients_max)) {
        return {.error = "the tenant " + tenant + " has reached tenant_clients_max"};
    }
    ++taken;

    Principal principal{client.address,    client.certificate, access_within(tenant, config),
                        client.cert_chain, client.uid,         client.origin};
    principal.access.identity =
        hash_of(client.certificate ? client.certificate->node()
                : client.uid       ? host_.identity.node() + "/" + std::to_string(*client.uid)
                                   : "");
    principal.access.is_superuser = config.is_superuser(tenant);
    principal.access.quota = subscription_quota(tenant);
    if (client.certificate) {
        principal.name = client.certificate->node() + " at " + principal.name;
    }
    bind(principal);
    const auto leave = [counts, tenant](Principal* gone) {
        counts->principals.erase(gone);
        if (--counts->by_tenant[tenant] == 0) {
            counts->by_tenant.erase(tenant);
        }
        delete gone;
    };
    return {{*counts->principals.insert(new Principal(std::move(principal))).first, leave}};
}

} // namespace trunkline::gateway
