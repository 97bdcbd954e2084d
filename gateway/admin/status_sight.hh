#pragma once

#include "dataplane/rights.hh"
#include "gateway/host.hh"

#include <map>

namespace trunkline::gateway {

/// Which subscriptions and topics someone is shown, by `status` and by `explain`. It is used on the
/// control core.
struct Sight {
    /// Without a tenant it is a superuser's or the admin port's, and has all.
    Sight(std::optional<std::string> tenant = {},
          std::shared_ptr<const dataplane::Rights> its_rights = {});

    /// `name` is a topic or a subscription's wildcard, behind the byte of its wire::Kind.
    bool shows(dataplane::TenantId tenant, std::string_view name) const;

    std::optional<std::string> only_tenant;
    std::optional<dataplane::TenantId> only_tenant_id;
    std::shared_ptr<const dataplane::Rights> rights; // Null if no access rule binds the viewer.
    /// A name that it may publish to. It is shown who would get that, by however wide a wildcard.
    std::optional<std::pair<dataplane::TenantId, std::string>> target;
};

/// Frames and other gateways give only a tenant's number. This finds its name among the settings
/// and the clients that are here now.
class TenantNames {
public:
    TenantNames(const Host& host, const Sight& sight);

    std::string of(dataplane::TenantId tenant) const;

private:
    const Host& host_;
    std::map<dataplane::TenantId, std::string> known_;
};

} // namespace trunkline::gateway
