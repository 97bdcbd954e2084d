// io_uring, locked memory and huge pages.

#include "base/bytes.hh"
#include "cli/doctor/commands.hh"
#include "cli/doctor/judges.hh"

#include <linux/capability.h>

#include <set>

namespace trunkline::checkup {
namespace {

using nic::dpdk::DeviceKind;

std::size_t units_for(std::size_t bytes, std::size_t unit_bytes) {
    return (bytes + unit_bytes - 1) / unit_bytes;
}

std::string in_mib(std::size_t bytes) {
    return std::to_string(units_for(bytes, mib)) + " MiB";
}

bool has_port_of(const Facts& facts, DeviceKind kind) {
    return std::ranges::any_of(facts.ports,
                               [&](const Port& port) { return port.device.kind() == kind; });
}

bool uses_huge_pages(const Facts& facts) {
    return !facts.ports.empty() &&
           facts.config.dpdk_huge_pages.value_or(has_port_of(facts, DeviceKind::pci));
}

/// What DPDK takes, in the whole pages that it may be given.
std::size_t pinned_bytes(const Facts& facts) {
    std::size_t page_bytes = 1;
    for (const HugePages& pool : facts.machine.huge_pages) {
        if (pool.total > 0 && uses_huge_pages(facts)) {
            page_bytes = std::max(page_bytes, pool.page_bytes);
        }
    }
    return units_for(facts.dpdk_memory_bytes, page_bytes) * page_bytes;
}

std::string reserve_pages(const HugePages& pool, std::size_t more_bytes) {
    const std::string folder =
        pool.node ? "/sys/devices/system/node/node" + std::to_string(*pool.node) : "/sys/kernel/mm";
    return "echo " + std::to_string(pool.total + units_for(more_bytes, pool.page_bytes)) +
           " | sudo tee " + folder + "/hugepages/hugepages-" +
           std::to_string(pool.page_bytes / kib) + "kB/nr_hugepages";
}

/// `node` is empty if any will do.
void judge_pages_on(const Facts& facts, std::optional<unsigned> node, const Check& check) {
    const HugePages* smallest = nullptr;
    std::size_t total_bytes = 0;
    std::size_t free_bytes = 0;
    for (const HugePages& pool : facts.machine.huge_pages) {
        if (!node || !pool.node || pool.node == node) {
            total_bytes += pool.total * pool.page_bytes;
            free_bytes += pool.free * pool.page_bytes;
            // Arm's smallest, of 64 KiB, is of no use to DPDK.
            if (pool.page_bytes >= 2 * mib &&
                (smallest == nullptr || pool.page_bytes < smallest->page_bytes)) {
                smallest = &pool;
            }
        }
    }
    if (smallest == nullptr) {
        check.fail("this kernel offers none", set_key(facts.file, "dpdk_huge_pages", "false"));
        return;
    }
    const std::size_t needed = facts.dpdk_memory_bytes;
    const std::string message = "DPDK takes up to " + in_mib(needed) +
                                (node ? " on node " + std::to_string(*node) : "") + "; " +
                                in_mib(free_bytes) + " of " + in_mib(total_bytes) + " are free";
    if (free_bytes >= needed) {
        check.pass(message);
        return;
    }
    const Commands remedy{reserve_pages(*smallest, needed - free_bytes)};
    if (total_bytes < needed) {
        check.fail(message, remedy);
    } else {
        check.warn(message + ", which is enough only if this gateway holds the rest", remedy);
    }
}

} // namespace

void judge_io_uring(const Facts& facts, Findings& findings) {
    const Check check{"io_uring", findings};
    const Machine& machine = facts.machine;
    if (facts.io_uring_error.empty()) {
        check.pass("it works, on Linux " + machine.kernel_release);
        return;
    }
    Commands remedy;
    if (::strverscmp(machine.kernel_release.c_str(), "6.1") < 0) {
        remedy = {"sudo apt-get install linux-image-$(dpkg --print-architecture)  # then reboot"};
    } else if (machine.io_uring_disabled != 0) {
        remedy = {"sudo sysctl kernel.io_uring_disabled=0"};
    }
    check.fail(facts.io_uring_error, remedy);
}

void judge_memlock(const Facts& facts, Findings& findings) {
    const Check check{"memlock", findings};
    // Each worker has a ring, and each connection a page that lists its buffers.
    const std::size_t rings_bytes =
        facts.config.workers * 128 * kib + facts.config.clients_max * 4 * kib;
    const bool pins = has_port_of(facts, DeviceKind::pci) || has_port_of(facts, DeviceKind::af_xdp);
    const std::size_t needed = rings_bytes + (pins ? pinned_bytes(facts) : 0);
    const std::string need = "the gateway may lock " + in_mib(needed);
    if (facts.process.has(CAP_IPC_LOCK) || facts.process.memlock_bytes >= needed) {
        check.pass(need + ", and is allowed to");
        return;
    }
    Commands remedy = set_in_service("memlock", {"LimitMEMLOCK=infinity"});
    remedy.emplace_back("sudo prlimit --pid $$ --memlock=unlimited  # for this shell");
    check.add(pins ? Level::failure : Level::warning,
              need + ", but this process's limit is " +
                  std::to_string(facts.process.memlock_bytes / kib) + " KiB",
              remedy);
}

void judge_huge_pages(const Facts& facts, Findings& findings) {
    if (!uses_huge_pages(facts)) {
        return;
    }
    std::set<std::optional<unsigned>> nodes;
    for (const Port& port : facts.ports) {
        nodes.insert(port.pci ? port.node : std::nullopt);
    }
    for (const std::optional<unsigned> node : nodes) {
        judge_pages_on(facts, node, {"huge_pages", findings});
    }
}

} // namespace trunkline::checkup
