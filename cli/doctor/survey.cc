#include "cli/doctor/survey.hh"

#include "base/os/thread.hh"
#include "gateway/config/syntax.hh"

#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/pci_regs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <fstream>

namespace trunkline::checkup {
namespace {

namespace fs = std::filesystem;

/// What follows `prefix` on the first line that starts with it.
std::string line_in(const fs::path& path, std::string_view prefix = {}) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(prefix)) {
            return line.substr(prefix.size());
        }
    }
    return {};
}

/// Decimal, or hexadecimal after 0x.
std::size_t number_in(const fs::path& path) {
    return std::strtoul(line_in(path).c_str(), nullptr, 0);
}

Cores cores_in(const fs::path& path) {
    return gateway::syntax::cores(core_max).parse(line_in(path)).value_or(Cores{});
}

std::string name_linked_by(const fs::path& link) {
    std::error_code ignored;
    return fs::read_symlink(link, ignored).filename();
}

fs::directory_iterator entries_of(const fs::path& folder) {
    std::error_code ignored;
    return {folder, ignored};
}

/// Nothing, unless the text starts with a number that fits.
std::optional<unsigned> index_in(std::string_view text) {
    unsigned index = 0;
    const std::errc error = std::from_chars(text.begin(), text.end(), index).ec;
    return error == std::errc{} ? std::optional(index) : std::nullopt;
}

/// Entries such as node0 and node1, by the number that follows `prefix`.
std::map<unsigned, fs::path> numbered(const fs::path& folder, std::string_view prefix) {
    std::map<unsigned, fs::path> found;
    for (const fs::directory_entry& entry : entries_of(folder)) {
        const std::string name = entry.path().filename();
        if (const auto index =
                name.starts_with(prefix) ? index_in(name.substr(prefix.size())) : std::nullopt) {
            found[*index] = entry.path();
        }
    }
    return found;
}

void add_huge_pages(Machine& machine, std::optional<unsigned> node, const fs::path& folder) {
    for (const auto& [page_kib, pool] : numbered(folder / "hugepages", "hugepages-")) {
        machine.huge_pages.push_back({node, page_kib * kib, number_in(pool / "nr_hugepages"),
                                      number_in(pool / "free_hugepages")});
    }
}

// The file holds -1 if the firmware does not say.
std::optional<unsigned> node_of(const fs::path& device) {
    return index_in(line_in(device / "numa_node"));
}

/// Any but one that IPv6 gives to every interface.
bool has_address(const std::string& interface) {
    ifaddrs* first = nullptr;
    ::getifaddrs(&first);
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, ::freeifaddrs);
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        const int family = each->ifa_addr != nullptr ? each->ifa_addr->sa_family : AF_UNSPEC;
        const auto* ipv6 = reinterpret_cast<const sockaddr_in6*>(each->ifa_addr);
        if (each->ifa_name == interface &&
            (family == AF_INET || (family == AF_INET6 && ipv6->sin6_scope_id == 0))) {
            return true;
        }
    }
    return false;
}

bool has_interrupt_pin(const fs::path& device) {
    std::ifstream config(device / "config");
    return config.seekg(PCI_INTERRUPT_PIN).get() > 0;
}

/// A virtio NIC's interface is one folder further down.
std::string interface_in_use(const fs::path& device) {
    std::vector<fs::path> folders{device / "net"};
    for (const auto& [number, folder] : numbered(device, "virtio")) {
        folders.push_back(folder / "net");
    }
    for (const fs::path& folder : folders) {
        for (const fs::directory_entry& interface : entries_of(folder)) {
            const bool is_member = !name_linked_by(interface.path() / "master").empty();
            const bool has_upper =
                std::ranges::any_of(entries_of(interface), [](const auto& entry) {
                    return entry.path().filename().string().starts_with("upper_");
                });
            const bool is_up = (number_in(interface.path() / "flags") & IFF_UP) != 0;
            if (is_up && (is_member || has_upper || has_address(interface.path().filename()))) {
                return interface.path().filename();
            }
        }
    }
    return {};
}

Nic nic_at(const fs::path& folder) {
    constexpr unsigned network_class = 0x02;
    constexpr std::string_view netvsc_class = "{f8615163-df3e-46c5-913f-f2d2f965ed0e}";
    return {.address = folder.filename(),
            .vendor = static_cast<unsigned>(number_in(folder / "vendor")),
            .model = static_cast<unsigned>(number_in(folder / "device")),
            .is_network = number_in(folder / "class") >> 16U == network_class ||
                          line_in(folder / "class_id") == netvsc_class,
            .has_line_irq = has_interrupt_pin(folder),
            .driver = name_linked_by(folder / "driver"),
            .interface_in_use = interface_in_use(folder)};
}

std::optional<IommuGroup> iommu_group_of(const fs::path& device) {
    if (name_linked_by(device / "iommu_group").empty()) {
        return std::nullopt;
    }
    IommuGroup group{.is_real = line_in(device / "iommu_group/name") != "vfio-noiommu"};
    for (const fs::directory_entry& member : entries_of(device / "iommu_group/devices")) {
        group.members.push_back(nic_at(member.path()));
    }
    return group;
}

/// Those that DPDK opens for a NIC, as it is bound now.
std::vector<std::string> files_of(const fs::path& root, const Port& port) {
    const std::string own = '/' + port.device.sysfs_folder();
    const fs::path folder = root / port.device.sysfs_folder();
    std::vector<std::string> files;
    if (port.nic->driver == "vfio-pci" && port.iommu_group) {
        files = {"/dev/vfio/vfio",
                 (port.iommu_group->is_real ? "/dev/vfio/" : "/dev/vfio/noiommu-") +
                     name_linked_by(folder / "iommu_group")};
    }
    for (const auto& [number, path] : numbered(folder / "infiniband_verbs", "uverbs")) {
        files.push_back("/dev/infiniband/" + path.filename().string());
    }
    for (const auto& [number, path] : numbered(folder / "uio", "uio")) {
        files.push_back("/dev/" + path.filename().string());
        if (port.device.kind() == nic::dpdk::DeviceKind::pci) {
            files.push_back(own + "/config");
            for (const auto& [bar, resource] : numbered(folder, "resource")) {
                files.push_back(own + "/resource" + std::to_string(bar));
            }
        }
    }
    return files;
}

} // namespace

Process survey_process() {
    rlimit memlock{};
    ::getrlimit(RLIMIT_MEMLOCK, &memlock);
    return {::geteuid(),
            std::strtoull(line_in("/proc/self/status", "CapEff:").c_str(), nullptr, 16),
            memlock.rlim_cur, allowed_cores()};
}

Machine survey_machine(const fs::path& root) {
    const fs::path cpuinfo = root / "proc/cpuinfo";
    const fs::path system = root / "sys/devices/system";
    Machine machine{
        .kernel_release = line_in(root / "proc/sys/kernel/osrelease"),
        .kernel_arguments = line_in(root / "proc/cmdline"),
        .is_intel = line_in(cpuinfo, "vendor_id").ends_with("GenuineIntel"),
        .is_virtual = line_in(cpuinfo, "flags").find(" hypervisor") != std::string::npos,
        .io_uring_disabled =
            static_cast<unsigned>(number_in(root / "proc/sys/kernel/io_uring_disabled")),
        .online = cores_in(system / "cpu/online"),
        .isolated = cores_in(system / "cpu/isolated")};
    for (const auto& [core, folder] : numbered(system / "cpu", "cpu")) {
        if (Cores threads = cores_in(folder / "topology/core_cpus_list"); !threads.empty()) {
            machine.threads_of_core[core] = std::move(threads);
        }
    }
    for (const auto& [node, folder] : numbered(system / "node", "node")) {
        machine.cores_of_node[node] = cores_in(folder / "cpulist");
        add_huge_pages(machine, node, folder);
    }
    if (machine.cores_of_node.empty()) {
        add_huge_pages(machine, std::nullopt, root / "sys/kernel/mm");
    }
    return machine;
}

Port survey_port(const fs::path& root, const nic::dpdk::Settings& settings) {
    Port port{settings.key_prefix + "dpdk_device", nic::dpdk::DeviceName(settings.device),
              settings.mtu};
    std::error_code ignored;
    if (port.device.is_nic()) {
        const fs::path folder = root / port.device.sysfs_folder();
        if (!fs::exists(folder, ignored)) {
            return port;
        }
        port.nic = nic_at(folder);
        port.iommu_group = iommu_group_of(folder);
        port.node = node_of(folder);
        for (const std::string& file : files_of(root, port)) {
            if (::faccessat(AT_FDCWD, (root / file.substr(1)).c_str(), R_OK | W_OK, AT_EACCESS) !=
                0) {
                port.closed_files.push_back(file);
            }
        }
    } else if (port.device.is_kernel_interface()) {
        const fs::path folder = root / ("sys/class/net/" + *port.device.option("iface"));
        if (fs::exists(folder / "mtu", ignored)) {
            port.interface = {(number_in(folder / "flags") & IFF_UP) != 0,
                              static_cast<unsigned>(number_in(folder / "mtu")),
                              static_cast<unsigned>(numbered(folder / "queues", "rx-").size())};
            port.node = node_of(folder / "device");
        }
    }
    port.dpdk_driver = dpdk_driver_of(root, port);
    const auto has_files = [&](const char* folder) {
        return entries_of(root / folder) != fs::directory_iterator();
    };
    port.lacks_firmware = port.dpdk_driver.starts_with("net_ice") &&
                          !has_files("lib/firmware/intel/ice/ddp") &&
                          !has_files("lib/firmware/updates/intel/ice/ddp");
    return port;
}

Folder survey_folder(const std::string& key, const std::string& path, bool may_be_made) {
    fs::path nearest = fs::absolute(path);
    while (::faccessat(AT_FDCWD, (nearest / "").c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
        if (errno != ENOENT || !may_be_made) {
            return {key, path, errno};
        }
        nearest = nearest.parent_path();
    }
    return {key, path};
}

PemFile survey_pem(const std::string& path) {
    struct stat status{};
    return {path, ::access(path.c_str(), R_OK) != 0 && errno == EACCES,
            ::stat(path.c_str(), &status) == 0 && (status.st_mode & S_IROTH) != 0};
}

} // namespace trunkline::checkup
