#pragma once

#include "dataplane/access.hh"
#include "gateway/host.hh"
#include "tls/session.hh"
#include "wire/client_protocol.hh"

#include <map>
#include <set>

namespace trunkline::gateway {

/// The tenant of the gateway itself.
std::string_view own_tenant(const Config& config, const tls::Identity& identity);

/// To the tenant's own topics alone. Its quota comes from Clients::subscription_quota().
dataplane::Access access_within(std::string_view tenant, const Config& config);

enum class ClientOrigin : std::uint8_t {
    outside,
    owner,   // Root or the gateway's own user, on the local socket.
    gateway, // One that the gateway has dialled, as its settings say.
};

/// What a connection has shown of itself.
struct ClientIdentity {
    std::string address;
    std::optional<std::uint32_t> uid; // If that is what lets it in.
    std::optional<tls::Identity> certificate;
    tls::CertChain cert_chain;
    ClientOrigin origin = ClientOrigin::outside;

    /// `session` is null without TLS, and `uid` is for the local socket.
    static ClientIdentity at(std::string address, const tls::Session* session,
                             std::optional<std::uint32_t> uid = {});
};

std::string_view tenant_of(const ClientIdentity& client, const Config& config,
                           const tls::Identity& gateway);

/// Who a client is. The connection counts against the limits for as long as this lives.
struct Principal {
    std::string name; // For logs and listings.
    std::optional<tls::Identity> certificate;
    dataplane::Access access; // A reload changes its rights.
    tls::CertChain cert_chain;
    std::optional<std::uint32_t> uid;
    ClientOrigin origin;

    /// A superuser that access rules bind is one only as far as they say.
    bool may_administer() const {
        return origin == ClientOrigin::owner || (access.is_superuser && !access.rights);
    }
    std::string_view tenant() const { return access.tenant.view(); }
    bool may_see(std::string_view other) const { return access.is_superuser || other == tenant(); }
};

/// Finds each client's tenant, and keeps the tenants within their shares of the connections.
class Tenants {
public:
    explicit Tenants(const Host& host) : host_(host) {}

    /// What a client may do. Nothing, if it may do all that its tenant may. It is set before
    /// any thread runs, and any may call it.
    using Authority = std::function<std::optional<dataplane::Rights>(const Principal& client,
                                                                     const Config& config)>;
    void set_authority(Authority authority) { authority_ = std::move(authority); }
    std::optional<dataplane::Rights> rights_of(const Principal& client,
                                               const Config& config) const {
        return authority_ ? authority_(client, config) : std::nullopt;
    }
    const std::shared_ptr<dataplane::Rights::Refusals>& refusals() const { return refusals_; }

    struct Admission {
        std::shared_ptr<const Principal> principal; // Null if there is an error.
        std::string error;
        Refusal refusal = Refusal::limit;
    };
    Admission admit(const ClientIdentity& client, wire::ConnectionRole role);

    std::shared_ptr<dataplane::SubscriptionQuota> subscription_quota(const std::string& tenant);
    /// The config has been reloaded. Whoever is past a limit that was lowered keeps what it has.
    void reconfigure();

private:
    // The two roles are counted apart, so that `status` still answers when clients fill the
    // gateway.
    struct Counts {
        std::map<std::string, unsigned, std::less<>> by_tenant;
        std::set<Principal*> principals;
    };
    using Admitted = std::array<Counts, 2>;

    void bind(Principal& principal) const;
    std::size_t quota(std::string_view tenant, unsigned configured, unsigned gateway_max) const;

    std::size_t subscriptions_allowed(std::string_view tenant) const;

    const Host& host_;
    std::map<std::string, std::weak_ptr<dataplane::SubscriptionQuota>> quotas_;
    std::shared_ptr<Admitted> admitted_ = std::make_shared<Admitted>(); // Principals outlive this.
    Authority authority_;
    std::shared_ptr<dataplane::Rights::Refusals> refusals_ =
        std::make_shared<dataplane::Rights::Refusals>();
};

} // namespace trunkline::gateway
