#include "dataplane/access.hh"

#include "base/bytes.hh"
#include "wire/topic.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t terms_bytes_max = 8 * mib;

/// Each scans the body on its own, on a worker that other tenants share.
constexpr std::size_t patterns_max = 64;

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
    constexpr std::string_view prefix = "T.";
    if (!has_namespaces || !name.starts_with(prefix)) {
        return {tenant_id, name, wire::topic_error(name)};
    }
    name.remove_prefix(prefix.size());
    const std::string_view named = name.substr(0, name.find('.'));
    name.remove_prefix(std::min(named.size() + 1, name.size()));
    if (!tls::tenant_error(named).empty() || name.empty() || name.starts_with(prefix)) {
        return {.error =
                    "a name that starts with T. must be T.<tenant>.<topic>, with one such prefix"};
    }
    if (named == tenant.view()) {
        return {tenant_id, name, wire::topic_error(name)};
    }
    if (!is_superuser) {
        return {
            .error =
                "that topic is another tenant's, and this one is not in broker_superuser_tenants",
            .is_forbidden = true};
    }
    return {tls::tenant_number(named), name, wire::topic_error(name)};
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
