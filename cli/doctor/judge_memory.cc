// io_uring, locked memory and huge pages.

#include "base/bytes.hh"
#include "cli/doctor/commands.hh"
#include "cli/doctor/huge_pages.hh"
#include "cli/doctor/judges.hh"
#include "cli/doctor/port_needs.hh"

#include <linux/capability.h>

namespace trunkline::checkup {
namespace {

std::size_t units_for(std::size_t bytes, std::size_t unit_bytes) {
    return (bytes + unit_bytes - 1) / unit_bytes;
}

std::string in_mib(std::size_t bytes) {
    return std::to_string(units_for(bytes, mib)) + " MiB";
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

void judge_demand(const Facts& facts, const PageDemand& demand, const Check& check) {
    if (demand.pool == nullptr) {
        check.fail("this kernel offers none", set_key(facts.file, "dpdk_huge_pages", "false"));
        return;
    }
    const std::string message = "DPDK takes up to " + in_mib(demand.needed_bytes) +
                                (demand.node ? " on node " + std::to_string(*demand.node) : "") +
                                "; " + in_mib(demand.free_bytes) + " of " +
                                in_mib(demand.total_bytes) + " are free";
    // A gateway that runs gives its own back before it starts again.
    const std::size_t counted_bytes = facts.is_running ? demand.total_bytes : demand.free_bytes;
    if (counted_bytes >= demand.needed_bytes) {
        check.pass(message);
    } else {
        check.fail(message, demand.reserve(counted_bytes));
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
    const bool pins = std::ranges::any_of(facts.ports, [&](const Port& port) {
        const Way way = way_of(facts, port);
        return way == Way::vfio || way == Way::shared || way == Way::af_xdp;
    });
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
    for (const PageDemand& demand : page_demands(facts)) {
        judge_demand(facts, demand, {"huge_pages", findings});
    }
}

} // namespace trunkline::checkup
