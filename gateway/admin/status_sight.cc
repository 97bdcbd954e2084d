#include "gateway/admin/status_sight.hh"

#include "gateway/clients/clients.hh"
#include "gateway/store/store_admin.hh"
#include "wire/wildcard.hh"

namespace trunkline::gateway {

Sight::Sight(std::optional<std::string> tenant, std::shared_ptr<const dataplane::Rights> its_rights)
    : only_tenant(std::move(tenant)), rights(std::move(its_rights)) {
    if (only_tenant) {
        only_tenant_id = tls::tenant_number(*only_tenant);
    }
}

bool Sight::shows(dataplane::TenantId tenant, std::string_view name) const {
    return tenant == only_tenant_id.value_or(tenant) &&
           (!rights || rights->may_see(tenant, name) ||
            (target && target->first == tenant && wire::matches(name, target->second)));
}

TenantNames::TenantNames(const Host& host, const Sight& sight) : host_(host) {
    if (sight.only_tenant) {
        known_.emplace(*sight.only_tenant_id, *sight.only_tenant);
        return;
    }
    for (const dataplane::TaskId id : host.clients.admitted()) {
        const std::shared_ptr<const Principal> client = host.clients.principal_of(id);
        known_.try_emplace(client->access.tenant_id, client->tenant());
    }
}

std::string TenantNames::of(dataplane::TenantId tenant) const {
    const auto found = known_.find(tenant);
    return found != known_.end() ? found->second : host_.store.tenant_name_of(tenant);
}

} // namespace trunkline::gateway
