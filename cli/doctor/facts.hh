#pragma once

// All that the judges know. It is plain data, so a test can make up a host.

#include "gateway/config/config.hh"
#include "nic/dpdk/device_name.hh"
#include "tls/identity.hh"

#include <map>

namespace trunkline::checkup {

using Cores = std::vector<unsigned>; // In ascending order.
using Date = std::chrono::sys_seconds;

/// The gateway is taken to run as this process does.
struct Process {
    unsigned uid = 0;
    std::uint64_t capabilities = 0;
    std::uint64_t memlock_bytes = 0;
    Cores cores;

    bool has(unsigned capability) const { return (capabilities >> capability & 1U) != 0; }
};

struct HugePages {
    std::optional<unsigned> node; // Empty if the kernel has no NUMA.
    std::size_t page_bytes = 0;
    std::size_t total = 0;
    std::size_t free = 0;
};

struct Machine {
    std::string kernel_release;
    std::string kernel_arguments;
    bool is_intel = false;
    bool is_virtual = false;
    unsigned io_uring_disabled = 0; // The sysctl.
    Cores online;
    Cores isolated;
    std::map<unsigned, Cores> threads_of_core; // Those that share its physical core, itself too.
    std::map<unsigned, Cores> cores_of_node;
    std::vector<HugePages> huge_pages;
};

/// A device on the PCI bus or on VMBus.
struct Nic {
    std::string address;
    unsigned vendor = 0;
    unsigned model = 0;
    bool is_network = false;
    bool has_line_irq = false;    // Virtual functions have none, and uio_pci_generic needs one.
    std::string driver;           // Empty if it has none.
    std::string interface_in_use; // The kernel's for it, if that is up and has an address, or a
                                  // bond or VLAN.
};

struct IommuGroup {
    bool is_real = true; // VFIO makes one up in its no-IOMMU mode.
    std::vector<Nic> members;
};

struct KernelInterface {
    bool is_up = false;
    unsigned mtu = 0;
    unsigned queues = 0;
};

/// A DPDK port of the config, and what the host has by that name.
struct Port {
    std::string key;
    nic::dpdk::DeviceName device;
    unsigned mtu = 0;
    std::optional<Nic> nic;
    std::optional<IommuGroup> iommu_group;
    std::optional<KernelInterface> interface;
    std::optional<unsigned> node;
    std::string dpdk_driver; // The installed one that is for it, if any is.
    bool lacks_firmware = false;
    std::vector<std::string> closed_files; // Those that DPDK writes, and this process may not.
    int socket_error = 0;                  // Of the kind of socket that it needs.
    int xdp_error = 0;
};

struct Folder {
    std::string key;
    std::string path;
    int error = 0; // Why it can be neither written nor made.
};

struct Listener {
    std::string key;
    HostPort address;
    int error = 0;
};

struct PemFile {
    std::string path;
    bool is_forbidden = false;
    bool is_public = false;
};

struct Certificates {
    PemFile ca;
    PemFile cert;
    PemFile key;
    std::string load_error; // If it is set, the rest is not.
    tls::Identity identity;
    std::string trust_error; // From a handshake of the gateway with itself.
    Date expiry;             // Each is the first in its file.
    Date ca_expiry;
};

struct Peer {
    enum class Stage : std::uint8_t { unreached, no_handshake, refused, accepted };

    HostPort address;
    Stage stage = Stage::unreached;
    std::string node;
    std::string error;
};

struct Facts {
    std::optional<std::string> file;
    gateway::Config config{};
    Date now;
    Process process;
    Machine machine;
    std::string io_uring_error;
    bool is_running = false; // A gateway with these settings is.
    std::vector<Folder> folders;
    std::vector<Listener> listeners;
    std::vector<Port> ports;
    std::size_t dpdk_memory_bytes = 0;
    std::optional<Certificates> certificates;
    std::vector<Peer> peers;
};

} // namespace trunkline::checkup
