#pragma once

#include "ctrl/config.hh"
#include "ctrl/net/refusals.hh"
#include "dataplane/dataplane.hh"
#include "tls/context.hh"

namespace trunkline::ctrl {

/// What the control core works with. All of it outlives the core, and none of it moves.
struct Host {
    /// Only the control core may read the keys that reload. Any thread may read the others.
    const Config& config;
    const tls::Identity& identity;
    const tls::Trust& trust; // The control core's.
    dataplane::Dataplane& dataplane;
    nic::dpdk::Port* dpdk; // Null without a device for lanes.
    Loop& control;
    Loop& setup; // Whatever can take long: handshakes, name look-ups, HTTP.
    Refusals& refusals;

    // A reload replaces these on the setup thread, so no other may read them.
    const Config& setup_config;
    const tls::Context* tls; // Null without certificates.
};

} // namespace trunkline::ctrl
