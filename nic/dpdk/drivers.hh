#pragma once

#include <string>
#include <string_view>

// Where DPDK's drivers are, for the version that this program was built with.
namespace trunkline::nic::dpdk {

/// DPDK loads every library in it.
std::string_view driver_folder();

/// The Debian package of a driver such as "net-memif".
std::string package_of(std::string_view driver);

} // namespace trunkline::nic::dpdk
