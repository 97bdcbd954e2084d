#include "nic/dpdk/drivers.hh"

#include <rte_config.h>

#include <cctype>

namespace trunkline::nic::dpdk {

std::string_view driver_folder() {
    return RTE_EAL_PMD_PATH;
}

std::string package_of(std::string_view driver) {
    // The folder's name ends in the version of the ABI, as in pmds-23.0.
    const std::string_view version = driver_folder().substr(driver_folder().rfind('-') + 1);
    return std::string("librte-")
        .append(driver)
        .append(std::isdigit(driver.back()) != 0 ? "-" : "")
        .append(version.substr(0, version.find('.')));
}

} // namespace trunkline::nic::dpdk
