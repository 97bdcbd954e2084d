#include "dataplane/access.hh"

#include "base/bytes.hh"
#include "base/text/ascii.hh"
#include "wire/wildcard.hh"

#include <utility>

namespace trunkline::dataplane {
namespace {

constexpr std::size_t terms_bytes_max = 8 * mib;

/// Each scans the body on its own, on a worker that other tenants share.
constexpr std::size_t patterns_max = 64;

/// It does not check what follows the tenant.
Access::Resolved take_tenant(const Access& access, std::string_view name) {
    constexpr std::string_view prefix = "T.";
    if (!access.has_namespaces || !name.starts_with(prefix)) {
        return {access.tenant_id, name};
    }
    name.remove_prefix(prefix.size());
    const std::string_view named = name.substr(0, name.find('.'));
    name.remove_prefix(std::min(named.size() + 1, name.size()));
    if (!tls::tenant_error(named).empty() || name.empty() || name.starts_with(prefix)) {
        return {.error =
                    "a name that starts with T. must be T.<tenant>.<topic>, with one such prefix"};
    }
    if (named == access.tenant.view()) {
        return {access.tenant_id, name};
    }
    if (!access.is_superuser) {
        return {
            .error =
                "that topic is another tenant's, and this one is not in broker_superuser_tenants",
            .is_forbidden = true};
    }
    return {tls::tenant_number(named), name};
}

Access::Named resolve_target(const Access& access, std::string_view name) {
    const wire::Kind kind = wire::kind_of(name);
    if (kind == wire::Kind::topic) {
        const Access::Address to = access.address(name);
        return {to.tenant, {to.topic}, to.error, to.is_forbidden, to.key_hash};
    }
    const Access::Resolved to = access.resolve(wire::bare(name));
    Access::Named named{to.tenant, wire::name_of(kind, to.topic), to.error, to.is_forbidden};
    named.error = named.error.empty() ? wire::name_error(name) : named.error;
    if (wire::is_queue(kind)) {
        named.key_hash = wire::route_of(named.name.view());
    }
    return named;
}

} // namespace

std::string_view SubscriptionQuota::take(Charge charge) {
    std::string_view error;
    bytes_ += charge.bytes;
    if (bytes_ > terms_bytes_max) {
        error = "a tenant's topics and selectors can add up to at most 8 MiB";
    }
    if (charge.has_pattern && ++patterns_ > patterns_max) {
        error = "a tenant can have at most 64 subscriptions with a body pattern";
    }
    if (++count_ > count_max_) {
        error = "the tenant has reached tenant_subscriptions_max";
    }
    if (!error.empty()) {
        give_back(charge);
    }
    return error;
}

void SubscriptionQuota::give_back(Charge charge) {
    bytes_ -= charge.bytes;
    patterns_ -= charge.has_pattern ? 1 : 0;
    --count_;
}

Access::Resolved Access::resolve(std::string_view name) const {
    Resolved resolved = take_tenant(*this, name);
    resolved.error = resolved.error.empty() ? wire::topic_error(resolved.topic) : resolved.error;
    return resolved;
}

Access::Named Access::source(std::string_view name) const {
    const bool is_list = name.find(',') != name.npos;
    Named whole{tenant_id, wire::name_of(wire::kind_of(name), "")};
    bool is_first = true;
    for (wire::Parts alternatives(wire::bare(name), ','); alternatives.has_more();) {
        const std::string_view given = alternatives.next();
        const Resolved one = take_tenant(*this, is_list ? trim(given) : given);
        if (!one.error.empty() || wire::kind_of(one.topic) != wire::Kind::topic) {
            return {.error = one.error.empty() ? wire::topic_error(one.topic) : one.error,
                    .is_forbidden = one.is_forbidden};
        }
        if (std::exchange(whole.tenant, one.tenant) != one.tenant && !is_first) {
            return {.error = "the names in a list must all be one tenant's"};
        }
        const bool is_topic = wire::kind_of(name) == wire::Kind::topic;
        if (is_list && is_topic && wire::shard_in_topic(one.topic)) {
            return {.error = "a list cannot name a shard: subscribe to that by itself"};
        }
        whole.name.append(std::exchange(is_first, false) ? "" : ",");
        // No frame is named for its shard.
        whole.name.append(is_topic && one.topic == "global.event.*" ? wire::global_topic
                                                                    : one.topic);
    }
    whole.error = wire::wildcard_error(
        name.size() > wire::topic_bytes_max && is_list ? name : whole.name.view());
    return whole;
}

Access::Named Access::target(std::string_view name) const {
    Named named = resolve_target(*this, name);
    if (rights && named.error.empty() && !rights->may_publish(named.tenant, named.name.view())) {
        refusal = rights->refuse(Rights::Operation::publish, name);
        return {.error = refusal.view(), .is_forbidden = true};
    }
    return named;
}

Access::Address Access::address(std::string_view name) const {
    Address address{resolve(name)};
    const std::optional<std::uint32_t> shard = wire::shard_in_topic(address.topic);
    if (!address.error.empty()) {
        return address;
    }
    if (name.size() > wire::topic_bytes_max) {
        address.error = wire::topic_error(name);
    } else if (shard >= wire::shards_max) {
        address.error = "no such shard: they are numbered from 0 to 255";
    } else if (shard) {
        address.topic = wire::global_topic;
        address.key_hash = static_cast<std::int32_t>(*shard);
    }
    return address;
}

} // namespace trunkline::dataplane
