#pragma once

// How a protocol or a service joins a gateway. docs/extending.md goes through an example.

#include "ctrl/status.hh"
#include "gateway/config/config.hh"
#include "gateway/lifecycle/drain.hh"
#include "nic/dpdk/settings.hh"
#include "tls/identity.hh"

#include <functional>
#include <memory>

namespace trunkline::gateway {

class GivenValues;
struct Credentials;
struct Host;
struct IniEntry;
struct Key;
struct Report;

using ctrl::Health;

/// Adds to `status` and /metrics. It runs on the setup thread, so it holds copies and counters.
using Reporter = std::function<void(Report& report)>;

/// A feature of a running gateway. Its constructor opens its ports and registers its actions and
/// pages with the Host, before any thread runs. The rest is called on the control core.
class Module {
public:
    virtual ~Module() = default;

    /// With a tenant, only what that may see. It may be null.
    virtual Reporter report(const std::optional<std::string>& /*only_tenant*/) const { return {}; }
    virtual void check_health(Health& /*health*/) const {}

    /// A reload's last check, on the setup thread. If it throws it must have changed nothing.
    virtual void prepare_reload(const Config& /*next*/) {}

    /// The host has the new config. Only what was made from the old one needs attention.
    virtual void reload(const Config& /*before*/) {}

    /// At the start of each stage. Clients' sessions are drained without the module's help.
    virtual void drain(Drain::Stage /*stage*/) {}

    /// What the stage `clients` must still wait for.
    virtual Drain::Connections undrained() const { return {}; }
};

/// What a gateway knows of a feature before it runs. Any member may be left out. To refuse the
/// settings, the functions throw std::runtime_error.
struct ModuleType {
    std::vector<Key> (*keys)() = nullptr;

    /// For `[section NAME]` in the config file, a line at a time. A reload changes these only if
    /// the third is set, which copies what they gave.
    std::string_view section;
    void (*read_section)(Config& config, const IniEntry& line) = nullptr;
    void (*carry_section)(Config& to, const Config& from) = nullptr;
    /// Other sections are ignored. Set this if one that was meant as this must not be.
    bool refuses_misspelt_heading = false;

    /// Checks its keys against each other, and fills in those that follow from others.
    void (*resolve)(Config& config, const GivenValues& given) = nullptr;

    /// At the start and at each reload. Without `lasting_dir` it writes nothing.
    void (*load_credentials)(const Config& config, const std::string& lasting_dir,
                             Credentials& credentials) = nullptr;

    /// The first is the port for lanes. One without a device is left out afterwards.
    void (*plan_dpdk_ports)(const Config& config,
                            std::vector<nic::dpdk::Settings>& ports) = nullptr;

    /// For `doctor`: the TCP address that it will listen on, by its key. Port 0 is none.
    std::pair<std::string, HostPort> (*listener)(const Config& config) = nullptr;

    /// For `--check`: all else that can be checked without opening a port.
    void (*check)(const Config& config, const tls::Identity& identity) = nullptr;

    std::unique_ptr<Module> (*create)(const Host& host) = nullptr;
};

template <std::derived_from<Module> Running>
std::unique_ptr<Module> create(const Host& host) {
    return std::make_unique<Running>(host);
}

/// The program defines it: cli/modules.txt lists the folders, and each has a `module_type`.
std::span<const ModuleType* const> module_types();

/// Calls one of ModuleType's functions, of each module that has it.
void for_each_module(auto ModuleType::* function, auto&&... arguments) {
    for (const ModuleType* type : module_types()) {
        if (type->*function != nullptr) {
            (type->*function)(arguments...);
        }
    }
}

} // namespace trunkline::gateway
