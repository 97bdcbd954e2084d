#include "cli/doctor/survey.hh"

#include "base/os/thread.hh"
#include "base/text/words.hh"
#include "gateway/config/syntax.hh"

#include <net/if.h>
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

PciDevice pci_device_at(const fs::path& folder) {
    return {folder.filename(), static_cast<unsigned>(number_in(folder / "vendor")),
            static_cast<unsigned>(number_in(folder / "class")), name_linked_by(folder / "driver")};
}

std::optional<IommuGroup> iommu_group_of(const fs::path& root, const fs::path& device) {
    const std::string number = name_linked_by(device / "iommu_group");
    if (number.empty()) {
        return std::nullopt;
    }
    IommuGroup group{.is_real = line_in(device / "iommu_group/name") != "vfio-noiommu"};
    group.device_file = (group.is_real ? "/dev/vfio/" : "/dev/vfio/noiommu-") + number;
    group.may_open = ::access((root / group.device_file.substr(1)).c_str(), R_OK | W_OK) == 0;
    for (const fs::directory_entry& member : entries_of(device / "iommu_group/devices")) {
        group.members.push_back(pci_device_at(member.path()));
    }
    return group;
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
    if (port.device.kind() == nic::dpdk::DeviceKind::pci) {
        // DPDK takes an address in capitals, or without its domain.
        const std::string address = text::lower(port.device.name());
        const std::string domain = std::ranges::count(address, ':') == 1 ? "0000:" : "";
        const fs::path folder = root / "sys/bus/pci/devices" / (domain + address);
        if (fs::exists(folder, ignored)) {
            port.pci = pci_device_at(folder);
            port.iommu_group = iommu_group_of(root, folder);
            port.node = node_of(folder);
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
    return port;
}

PemFile survey_pem(const std::string& path) {
    struct stat status{};
    return {path, ::access(path.c_str(), R_OK) != 0 && errno == EACCES,
            ::stat(path.c_str(), &status) == 0 && (status.st_mode & S_IROTH) != 0};
}

} // namespace trunkline::checkup
