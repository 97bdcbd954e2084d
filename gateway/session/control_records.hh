#pragma once

// A control record is a record between a client and the control core that passes through the
// client's worker. It is charged to the tenant as telemetry, so that a flood of frames leaves room
// for it.

#include "dataplane/runtime/context.hh"

namespace trunkline::edge {

/// An empty one, for the control core. Null while that is behind, or the tenant has no room.
inline BufferRef allocate_control_record(dataplane::Context& worker, dataplane::TenantId tenant,
                                         std::size_t bytes) {
    dataplane::TenantQuota& quota = worker.accounts[tenant].published;
    if (worker.control.is_congested() || !quota.admits(bytes, wire::Tier::telemetry)) {
        return nullptr;
    }
    return quota.charge(quota.pool().allocate(bytes), wire::Tier::telemetry);
}

/// Takes over one from the control core. Null if it was, or if the tenant is past its share.
inline BufferRef charge_control_record(dataplane::Context& worker, dataplane::TenantId tenant,
                                       BufferRef control_record) {
    // It has left the pool already, so it needs no more room.
    dataplane::TenantQuota& quota = worker.accounts[tenant].published;
    if (!control_record || !quota.admits(0, wire::Tier::telemetry)) {
        return nullptr;
    }
    return quota.charge(std::move(control_record), wire::Tier::telemetry);
}

} // namespace trunkline::edge
