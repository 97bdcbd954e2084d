#pragma once

// Other gateways' subscriptions, as far as their interests tell. Those name no client, and stand
// for all of a gateway's subscriptions that have the same terms.

#include "ctrl/control_core.hh"
#include "gateway/admin/status_collector.hh"

namespace trunkline::gateway {

/// "wait", "drop", "durable", "consumer", "exclusive" or "browser".
std::string_view subscription_kind_of(const dataplane::Interest& interest);

/// One gateway's interests. It is good until the control core next does anything else.
class RemoteSubscriptions {
public:
    RemoteSubscriptions(const ctrl::ControlCore& core, wire::RunId run)
        : peer(core.peers().at(run)), entry(*core.directory().find(run)),
          interests(entry.interests->entries()) {}

    /// False for an interest that only serves another, or a temporary destination.
    bool is_subscription(const dataplane::Interest& interest) const;
    bool has_reader(const dataplane::Interest& durable) const;

    const ctrl::Peers::Peer& peer;
    const ctrl::Directory::Entry& entry;
    const ctrl::RemoteInterests::Entries& interests;
};

/// Fills in `remote_subscriptions`, up to a bound in which each gateway gets its turn.
void list_remote_subscriptions(const ctrl::ControlCore& core, const Sight& sight,
                               const TenantNames& tenants, Status& status);

} // namespace trunkline::gateway
