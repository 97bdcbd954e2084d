#pragma once

#include "ctrl/net/refusals.hh"
#include "ctrl/rpc/outcome.hh"
#include "dataplane/dataplane.hh"
#include "gateway/config/credentials.hh"
#include "gateway/module.hh"

namespace trunkline::ctrl {
class ControlCore;
}

namespace trunkline::gateway {

class Actions;
class Admin;
class Clients;
class DpdkPorts;
class Reloader;
class StateDir;
class StatusCollector;
class StoreAdmin;
class StoreThread;

using ctrl::Answered;
using ctrl::Outcome;
using ctrl::Refusal;

/// What the setup thread works by. A reload replaces it there, so no other thread may read it.
struct SetupCopy {
    Config config;
    Credentials credentials;
};

/// What a gateway offers its modules. All of it outlives them, and none of it moves.
struct Host {
    /// Only the control core may read the keys that reload. Any thread may read the others.
    const Config& config;
    const tls::Identity& identity;
    const tls::Trust& trust; // The control core's.
    const SetupCopy& on_setup;
    const StateDir& state_dir;
    const DpdkPorts& dpdk;

    Loop& control; // The control core's thread.
    Loop& setup;   // Whatever can take long: handshakes, name look-ups, disk, HTTP.
    ctrl::Refusals& refusals;

    // For the control core.
    dataplane::Dataplane& dataplane;
    ctrl::ControlCore& core;
    Clients& clients;
    StatusCollector& status;
    Actions& actions;
    Admin& admin;
    Reloader& reloader;
    StoreThread& store_thread;
    StoreAdmin& store;
    const std::vector<std::unique_ptr<Module>>& modules;
};

} // namespace trunkline::gateway
