// Where the workers run: affinity, sharing, isolation and NUMA.

#include "cli/doctor/commands.hh"
#include "cli/doctor/judges.hh"
#include "gateway/config/cores.hh"

namespace trunkline::checkup {
namespace {

using gateway::format_cores;

Cores united(Cores cores, const Cores& more) {
    cores.insert(cores.end(), more.begin(), more.end());
    std::ranges::sort(cores);
    cores.erase(std::ranges::unique(cores).begin(), cores.end());
    return cores;
}

Cores without(Cores cores, const Cores& unwanted) {
    std::erase_if(cores, [&](unsigned core) { return std::ranges::count(unwanted, core) > 0; });
    return cores;
}

Cores threads_of(const Machine& machine, unsigned core) {
    const auto found = machine.threads_of_core.find(core);
    return found == machine.threads_of_core.end() ? Cores{core} : found->second;
}

/// Up to one for each worker, from the last, each on a physical core of its own.
Cores pick_cores(const Facts& facts, const Cores& among) {
    Cores left = without(among, threads_of(facts.machine, facts.config.control_core));
    Cores picked;
    while (!left.empty() && picked.size() < facts.config.workers) {
        picked = united(picked, {left.back()});
        left = without(left, threads_of(facts.machine, left.back()));
    }
    return picked;
}

Commands move_workers(const Facts& facts, const Cores& among) {
    const Cores picked = pick_cores(facts, among);
    if (picked.empty()) {
        return {};
    }
    Commands commands = set_key(facts.file, "worker_cores", format_cores(picked));
    if (picked.size() != facts.config.workers) {
        commands.back() += ", and leave workers out";
    }
    return commands;
}

/// The cores of the first port's NUMA node, or else all.
const Cores& cores_near_port(const Facts& facts) {
    const auto& nodes = facts.machine.cores_of_node;
    const auto node = facts.ports.empty() ? std::nullopt : facts.ports.front().node;
    return node && nodes.contains(*node) ? nodes.at(*node) : facts.machine.online;
}

bool shares_physical_cores(const Facts& facts) {
    Cores taken = threads_of(facts.machine, facts.config.control_core);
    for (const unsigned core : facts.config.worker_cores) {
        if (std::ranges::count(taken, core) > 0) {
            return true;
        }
        taken = united(taken, threads_of(facts.machine, core));
    }
    return false;
}

void judge_isolation(const Facts& facts, const Cores& workers, const Check& check) {
    const Machine& machine = facts.machine;
    const Cores exposed = without(workers, machine.isolated);
    const Cores isolated = united(machine.isolated, workers);
    const Cores others = without(machine.online, isolated);
    if (exposed.empty() || others.empty()) {
        return;
    }
    const std::string list = format_cores(isolated);
    check.warn(
        "other tasks may run on " + format_cores(exposed) +
            ". Isolate them, and name them in worker_cores, since a default avoids isolated cores",
        add_kernel_arguments("cores", "isolcpus=" + list + " nohz_full=" + list +
                                          " irqaffinity=" + format_cores(others)));
}

} // namespace

void judge_cores(const Facts& facts, Findings& findings) {
    const gateway::Config& config = facts.config;
    const Check check{"cores", findings};
    const Cores workers = united(config.worker_cores, {});
    const std::string plan = "workers are on " + format_cores(workers) + " and control is on " +
                             std::to_string(config.control_core);
    const Cores barred = without(united(workers, {config.control_core}), facts.process.cores);
    if (!barred.empty()) {
        check.fail("this process may not use " + format_cores(barred) +
                       ", and the gateway starts only if it may",
                   set_in_service("cores", {"CPUAffinity=" +
                                            format_cores(united(facts.process.cores, barred))}));
    }
    // Workers that sleep when idle get along with others.
    if (config.poll_mode == gateway::PollMode::busy || !facts.ports.empty()) {
        if (shares_physical_cores(facts)) {
            check.warn(plan + ", so some share a physical core",
                       move_workers(facts, cores_near_port(facts)));
        }
        judge_isolation(facts, workers, check);
    }
    if (check.has_found_nothing()) {
        check.pass(plan);
    }
}

void judge_numa(const Facts& facts, Findings& findings) {
    const Check check{"numa", findings};
    for (const Port& port : facts.ports) {
        if (!port.node || !facts.machine.cores_of_node.contains(*port.node)) {
            continue;
        }
        const Cores& near = facts.machine.cores_of_node.at(*port.node);
        const Cores far = without(united(facts.config.worker_cores, {}), near);
        const std::string place = port.key + " is on node " + std::to_string(*port.node);
        if (far.empty()) {
            check.pass(place + ", with the workers");
        } else {
            check.warn(place + ", and the workers on " + format_cores(far) + " are not",
                       move_workers(facts, near));
        }
    }
}

} // namespace trunkline::checkup
