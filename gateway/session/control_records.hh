#pragma once

// A parcel is a record between a client and the control core that passes through the client's
// worker. It is charged to the tenant as telemetry, so that a flood of frames leaves room for it.

#include "dataplane/runtime/context.hh"

namespace trunkline::edge {

/// An empty one, for the control core. Null while that is behind, or the tenant has no room.
inline wire::BufferRef allocate_parcel(dataplane::Context& worker, dataplane::TenantId tenant,
                                       std::size_t bytes) {
    dataplane::Purse& purse = worker.accounts[tenant].published;
    if (worker.control.is_congested() || !purse.admits(bytes, wire::Tier::telemetry)) {
        return nullptr;
    }
    return purse.charge(purse.pool().allocate(bytes), wire::Tier::telemetry);
}

/// Takes over one from the control core. Null if it was, or if the tenant is past its share.
inline wire::BufferRef charge_parcel(dataplane::Context& worker, dataplane::TenantId tenant,
                                     wire::BufferRef parcel) {
    // It has left the pool already, so it needs no more room.
    dataplane::Purse& purse = worker.accounts[tenant].published;
    if (!parcel || !purse.admits(0, wire::Tier::telemetry)) {
        return nullptr;
    }
    return purse.charge(std::move(parcel), wire::Tier::telemetry);
}

} // namespace trunkline::edge
