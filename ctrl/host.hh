#pragma once

#include "base/event/loop.hh"
#include "ctrl/net/refusals.hh"
#include "dataplane/dataplane.hh"
#include "gateway/config/credentials.hh"

namespace trunkline::ctrl {

/// What the setup thread works by. A reload replaces it there, so no other thread may read it.
struct SetupCopy {
    Config config;
    Credentials credentials;
};

/// What the parts of a gateway share. All of it outlives them, and none of it moves.
struct Host {
    /// Only the control core may read the keys that reload. Any thread may read the others.
    const Config& config;
    const tls::Identity& identity;
    const tls::Context* tls; // Null without certificates. It points into `on_setup`.
    nic::dpdk::Port* dpdk;   // Null without a device.
    dataplane::Dataplane& dataplane;
    Loop& control; // The control core.
    Loop& setup;   // Whatever can take long: handshakes, name look-ups, HTTP.
    Refusals& refusals;
    nic::dpdk::Port* feed_dpdk; // Null without a second device.
    const SetupCopy& on_setup;
    const tls::Trust& trust; // The control core's.
};

} // namespace trunkline::ctrl
