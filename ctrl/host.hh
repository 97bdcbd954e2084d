#pragma once

#include "ctrl/config/config.hh"
#include "ctrl/io/loop.hh"
#include "ctrl/refusals.hh"
#include "dataplane/dataplane.hh"
#include "tls/context.hh"

namespace trunkline::ctrl {

/// What the parts of a gateway share. All of it outlives them, and none of it is replaced.
struct Host {
    const Config& config;
    const tls::Identity& identity;
    const tls::Context* tls; // Null without certificates.
    nic::dpdk::Port* dpdk;   // Null without a device.
    dataplane::Dataplane& dataplane;
    Loop& control; // The control core.
    Loop& setup;   // Whatever can take long: handshakes, name look-ups, HTTP.
    Refusals& refusals;
    nic::dpdk::Port* feed_dpdk; // Null without a second device.
};

} // namespace trunkline::ctrl
