#pragma once

#include "base/address.hh"
#include "base/bytes.hh"

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace trunkline::nic::dpdk {

inline constexpr std::uint16_t mtu_min = 1280; // IPv6's.

/// Each field's comment starts with its config key.
struct Settings {
    /// dpdk_device: a PCI address, or a virtual device such as
    /// `net_memif0,role=server,socket=/run/link.sock` or `net_af_xdp0,iface=eth1`.
    std::string device;
    IpAddress ip;                    // dpdk_address
    std::uint8_t prefix_length = 24; // dpdk_address
    IpAddress router_ip;             // dpdk_router; unspecified is none.
    std::uint16_t udp_port = 32010;  // dpdk_udp_port
    std::uint16_t vlan = 0;          // dpdk_vlan; 0 is untagged.
    std::uint16_t mtu = 1500;        // dpdk_mtu
    /// dpdk_queues; 0 is one per worker as far as the device has them, and one on memif, whose
    /// two ends must agree.
    unsigned queues = 0;
    std::optional<bool> huge_pages;          // dpdk_huge_pages; unset is on for PCI only.
    std::size_t window_bytes_max = 32 * mib; // dpdk_window_bytes
    std::vector<std::string> eal_arguments;  // dpdk_eal_args

    unsigned udp_senders = 0; // How many Queue::make_sender() will make, for they hold buffers.
    std::string key_prefix;   // What a second port's own keys have before `dpdk_`.

    /// A message about this port, with its own keys named.
    std::string reworded(std::string_view message) const;

    /// Runs `step`, and rewords the std::runtime_error that it throws.
    template <typename Step>
    auto rewording(Step step) const {
        try {
            return step();
        } catch (const std::runtime_error& error) {
            throw std::runtime_error(reworded(error.what()));
        }
    }
};

/// Throws std::runtime_error, naming the key, if a value cannot work. It touches no device.
void validate(std::span<const Settings> ports);

} // namespace trunkline::nic::dpdk
