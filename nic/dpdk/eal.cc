#include "nic/dpdk/eal.hh"

#include "base/os/thread.hh"
#include "nic/dpdk/events.hh"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ether.h>
#include <rte_log.h>
#include <rte_timer.h>

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace trunkline::nic::dpdk {
namespace {

// DPDK has one log for the process, and its interrupt thread outlives every object of ours.
std::mutex log_mutex;
LogFunction log_function;
thread_local bool is_quiet = false;

/// Complaints about secondary processes and runtime files, neither of which is used.
bool is_beside_the_point(std::string_view line) {
    static constexpr auto phrases = std::to_array<std::string_view>(
        {"register mp action", "EAL: Error creating '", "No DPDK runtime directory"});
    return std::ranges::any_of(phrases, [&](auto each) { return line.find(each) != line.npos; });
}

LogLevel level_of(std::string_view line) {
    const int level = rte_log_cur_msg_loglevel();
    if (is_quiet || is_beside_the_point(line) || level > static_cast<int>(RTE_LOG_WARNING)) {
        return LogLevel::debug;
    }
    return level == static_cast<int>(RTE_LOG_WARNING) ? LogLevel::warning : LogLevel::error;
}

ssize_t write_log(void* /*cookie*/, const char* data, std::size_t size) {
    const std::lock_guard lock(log_mutex);
    for (std::string_view rest(data, size); log_function && !rest.empty();) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        rest.remove_prefix(std::min(line.size() + 1, rest.size()));
        if (!line.empty()) {
            log_function(level_of(line), line);
        }
    }
    return static_cast<ssize_t>(size);
}

/// One lcore on all the CPUs that this thread may use. DPDK then starts no worker thread, and
/// pins this one to where it already is.
std::string main_lcore_argument() {
    std::string list;
    for (const unsigned core : allowed_cores()) {
        list.append(list.empty() ? "" : ",").append(std::to_string(core));
    }
    return "--lcores=0@(" + list + ")";
}

bool has_device_of(std::span<const Settings> ports, DeviceKind kind) {
    return std::ranges::any_of(
        ports, [&](const Settings& port) { return DeviceName(port.device).kind() == kind; });
}

bool has_nic(std::span<const Settings> ports) {
    return has_device_of(ports, DeviceKind::pci) || has_device_of(ports, DeviceKind::vmbus);
}

std::vector<std::string> arguments_for(const Eal& eal, std::span<const Settings> ports,
                                       std::size_t memory_bytes) {
    std::vector<std::string> arguments{"trunkline", main_lcore_argument(), "--no-telemetry",
                                       "--file-prefix=trunkline-" + std::to_string(::getpid())};
    if (eal.has_huge_pages()) {
        arguments.emplace_back("--in-memory");
    } else {
        arguments.insert(arguments.end(),
                         {"--no-huge", "--no-shconf", "-m", std::to_string(memory_bytes / mib)});
    }
    if (!has_nic(ports)) {
        arguments.emplace_back("--no-pci");
    }
    for (const Settings& port : ports) {
        const DeviceName device = eal.device_of(port);
        arguments.insert(arguments.end(), {device.is_nic() ? "-a" : "--vdev", device.text()});
    }
    const std::vector<std::string>& more = ports.front().eal_arguments;
    arguments.insert(arguments.end(), more.begin(), more.end());
    return arguments;
}

/// DPDK makes these two folders even when told to keep no files. Only empty ones go.
void remove_runtime_folders() {
    const std::filesystem::path folder = rte_eal_get_runtime_dir();
    if (::rmdir(folder.c_str()) == 0) {
        ::rmdir(folder.parent_path().c_str());
    }
}

std::string remedy_for(int error, const Settings& settings, bool has_huge_pages) {
    if (error == EALREADY) {
        return "a process can start it only once";
    }
    if ((error == EACCES || error == ENOMEM) && has_huge_pages) {
        return "reserve huge pages (sysctl vm.nr_hugepages=512), or set dpdk_huge_pages=false";
    }
    return std::string(settings.eal_arguments.empty() ? "check " : "check dpdk_eal_args and ") +
           "dpdk_device; `sudo trunkline doctor --service` names what the service lacks";
}

} // namespace

Eal::Eal(std::span<const Settings> ports, std::size_t memory_bytes, const LogFunction& log)
    : log_route_(log), has_huge_pages_(ports.front().huge_pages.value_or(has_nic(ports))) {
    std::vector<std::string> arguments = arguments_for(*this, ports, memory_bytes);
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) {
        argv.push_back(argument.data());
    }
    argv.push_back(nullptr);

    const int argc = static_cast<int>(arguments.size());
    const int taken = rte_eal_init(argc, argv.data());
    const int error = rte_errno;
    remove_runtime_folders();
    if (taken < 0) {
        throw std::runtime_error(std::string("DPDK cannot start (") + rte_strerror(error) +
                                 "): " + remedy_for(error, ports.front(), has_huge_pages_));
    }
    if (taken != argc - 1) {
        throw std::runtime_error(std::string("dpdk_eal_args: '") + argv[taken + 1] +
                                 "' is not an option of DPDK");
    }
    if (has_nic(ports)) {
        rte_timer_subsystem_init();
        watch_events();
    }
    if (has_device_of(ports, DeviceKind::memif)) {
        memif_keeper_ = std::make_unique<MemifKeeper>(has_nic(ports));
    }
}

DeviceName Eal::device_of(const Settings& port) const {
    DeviceName device(port.device);
    // A NIC cannot take a buffer that straddles two small pages.
    if (device.kind() == DeviceKind::af_xdp && !has_huge_pages_) {
        device.add_unless_given("force_copy", "1");
    }
    // The driver's way of spreading a frame over several slots leaves stale flags in its ring.
    if (device.kind() == DeviceKind::memif && port.mtu > RTE_ETHER_MTU) {
        device.add_unless_given("bsize",
                                std::to_string(RTE_ALIGN_CEIL(port.mtu + cache_line_bytes, kib)));
    }
    return device;
}

Eal::LogRoute::LogRoute(const LogFunction& log) {
    static FILE* const stream = ::fopencookie(nullptr, "w", {.write = write_log});
    const std::lock_guard lock(log_mutex);
    if (log_function) {
        throw std::runtime_error("a process can start DPDK only once");
    }
    log_function = log;
    rte_openlog_stream(stream);
}

Eal::LogRoute::~LogRoute() {
    const std::lock_guard lock(log_mutex);
    log_function = nullptr;
}

QuietAttempt::QuietAttempt() : was_quiet_(std::exchange(is_quiet, true)) {}

QuietAttempt::~QuietAttempt() {
    is_quiet = was_quiet_;
}

} // namespace trunkline::nic::dpdk
