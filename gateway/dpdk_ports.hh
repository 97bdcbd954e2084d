#pragma once

#include "gateway/config/config.hh"
#include "nic/dpdk/settings.hh"

#include <functional>
#include <memory>

namespace trunkline::nic::dpdk {
class Port;
}

namespace trunkline::ctrl {

/// One for each device that the config names.
std::vector<nic::dpdk::Settings> port_settings(const Config& config);

/// The devices that the config names: one for lanes, which feeds may share, and one for feeds
/// alone.
class DpdkPorts {
public:
    /// Both throw std::runtime_error. check() touches no device.
    DpdkPorts(const Config& config, const std::function<void(unsigned)>& wake_worker);
    static void check(const Config& config);
    ~DpdkPorts();

    /// Either may be null.
    nic::dpdk::Port* lanes() const { return lanes_.get(); }
    nic::dpdk::Port* feeds() const { return feeds_.get(); }
    std::vector<nic::dpdk::Port*> all() const;

private:
    std::unique_ptr<nic::dpdk::Port> lanes_;
    std::unique_ptr<nic::dpdk::Port> feeds_;
};

} // namespace trunkline::ctrl
