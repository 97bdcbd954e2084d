#include "cli/doctor/setup.hh"

#include "cli/doctor/commands.hh"
#include "cli/doctor/huge_pages.hh"
#include "cli/doctor/port_needs.hh"
#include "gateway/config/cores.hh"

namespace trunkline::checkup {
namespace {

void add_step(Commands& script, const std::string& purpose, const Commands& commands) {
    if (!commands.empty()) {
        script.push_back("# " + purpose);
        script.insert(script.end(), commands.begin(), commands.end());
    }
}

bool names_isolated_cores(const Facts& facts) {
    return std::ranges::any_of(facts.machine.isolated, [&](unsigned core) {
        return core == facts.config.control_core ||
               std::ranges::count(facts.config.worker_cores, core) > 0;
    });
}

} // namespace

Commands plan_setup(const Facts& facts) {
    if (facts.ports.empty()) {
        throw std::runtime_error("there is nothing to set up without a dpdk_device");
    }
    Commands script;
    for (const PageDemand& demand : page_demands(facts)) {
        if (demand.pool == nullptr) {
            throw std::runtime_error("this kernel offers no huge pages");
        }
        add_step(script, "Huge pages", demand.reserve(demand.total_bytes));
    }
    for (const Port& port : facts.ports) {
        if (const std::string obstacle = obstacle_to(port); !obstacle.empty()) {
            throw std::runtime_error(obstacle);
        }
        if (way_of(facts, port) == Way::vfio && !port.iommu_group) {
            throw std::runtime_error(
                port.device.name() +
                " is behind no IOMMU; `trunkline doctor` says how to turn it on");
        }
        if (port.dpdk_driver.empty()) {
            add_step(script, "DPDK's driver for " + port.key, install_dpdk_driver(port));
        }
        if (port.lacks_firmware) {
            add_step(script, "Its firmware", install_firmware());
        }
        add_step(script, "The device of " + port.key + ", whenever it appears",
                 prepare_device(facts, port));
        add_step(script, "The service's rights for it", grant_rights(facts, port));
    }
    if (names_isolated_cores(facts)) {
        add_step(script, "A service is kept off isolated cores unless they are named",
                 set_in_service("cores",
                                {"CPUAffinity=" + gateway::format_cores(facts.machine.online)}));
    }
    return script;
}

} // namespace trunkline::checkup
