#pragma once

#include "gateway/config/config.hh"
#include "nic/dpdk/settings.hh"

#include <functional>
#include <memory>

namespace trunkline::nic::dpdk {
class Port;
}

namespace trunkline::gateway {

/// One for each device that the config names.
std::vector<nic::dpdk::Settings> port_settings(const Config& config);

/// The open devices: one for lanes, and any that modules have asked for.
class DpdkPorts {
public:
    /// Throws std::runtime_error.
    DpdkPorts(const Config& config, const std::function<void(unsigned)>& wake_worker);
    ~DpdkPorts();

    /// By what its keys start with, which for lanes is nothing. Null if it has no device.
    nic::dpdk::Port* find(const std::string& key_prefix = "") const;
    std::vector<nic::dpdk::Port*> all() const;

private:
    std::map<std::string, std::unique_ptr<nic::dpdk::Port>> ports_;
};

} // namespace trunkline::gateway
