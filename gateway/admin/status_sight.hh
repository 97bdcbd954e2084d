#pragma once

#include "gateway/host.hh"

#include <map>

namespace trunkline::gateway {

/// Which subscriptions and topics someone is shown, by `status` and by `explain`. It is used on the
/// control core.
struct Sight {
    /// Without a tenant it is a superuser's or the admin port's, and has all.
    Sight(std::optional<std::string> tenant = {});

    /// `name` is a topic or a subscription's wildcard, behind the byte of its wire::Kind.
    bool shows(dataplane::TenantId tenant, std::string_view name) const;

    std::optional<std::string> only_tenant;
    std::optional<dataplane::TenantId> only_tenant_id;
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
