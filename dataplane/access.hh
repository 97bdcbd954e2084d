#pragma once

#include "base/text/fixed_string.hh"
#include "dataplane/rights.hh"
#include "tls/identity.hh"

#include <atomic>
#include <memory>
#include <optional>

namespace trunkline::dataplane {

/// What one tenant's subscriptions add up to, over all workers.
class SubscriptionQuota {
public:
    struct Charge {
        std::size_t bytes; // Of its topic, selector and pattern.
        bool has_pattern;
    };

    explicit SubscriptionQuota(std::size_t count_max) : count_max_(count_max) {}

    void set_count_max(std::size_t count) { count_max_ = count; }

    /// Returns why not, or nothing.
    std::string_view take(Charge charge);
    void give_back(Charge charge);

private:
    std::atomic<std::size_t> count_max_;
    std::atomic<std::size_t> count_ = 0;
    std::atomic<std::size_t> bytes_ = 0;
    std::atomic<std::size_t> patterns_ = 0;
};

/// Whose topics a client may use. Every edge resolves names through this.
struct Access {
    FixedString<tls::name_bytes_max> tenant{tls::default_tenant};
    TenantId tenant_id = 0;
    std::uint64_t identity = 0; // A hash of who it is, which its other connections share.
    bool is_superuser = false;
    bool has_namespaces = false;
    std::shared_ptr<SubscriptionQuota> quota = std::make_shared<SubscriptionQuota>(SIZE_MAX);
    std::shared_ptr<const Rights> rights; // Null if no access rule binds it.
    mutable Rights::Reason refusal; // What the reason of the last refusal by a rule points to.

    struct Resolved {
        TenantId tenant;
        std::string_view topic; // Without `T.<tenant>.`.
        std::string_view error; // If it is set, the two above are not.
        bool is_forbidden = false;
    };
    Resolved resolve(std::string_view name) const;

    /// What a frame carries that is published to a name. `global.event.k` is the topic
    /// `global.event`, and decides the key hash.
    struct Address : Resolved {
        std::optional<std::int32_t> key_hash;
    };
    Address address(std::string_view name) const;

    /// As those two, for names of every kind.
    struct Named {
        TenantId tenant;
        wire::Name name;
        std::string_view error;
        bool is_forbidden = false;
        std::optional<std::int32_t> key_hash; // If the name decides it.
    };

    /// For a subscription, whose name may be a wildcard.
    Named source(std::string_view name) const;
    /// It also asks the rights.
    Named target(std::string_view name) const;
};

} // namespace trunkline::dataplane
