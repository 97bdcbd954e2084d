#include "perf/rig/rig.hh"

#include "base/os/descriptor.hh"
#include "base/os/thread.hh"
#include "tls/authority.hh"

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <thread>

namespace trunkline::perf {
namespace {

using namespace std::chrono_literals;

constexpr Duration drain_limit = 10s;
constexpr Duration step_limit = 30s;

std::atomic<bool> was_interrupted{false};

const char* name_of(End end) {
    return end == End::source ? "source" : "sink";
}

std::uint16_t free_port() {
    const Descriptor probe(::socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    require_success(::bind(probe.get(), generic, size) == 0 &&
                        ::getsockname(probe.get(), generic, &size) == 0,
                    "cannot find a free port");
    return ntohs(address.sin_port);
}

} // namespace

Rig::Rig() : port_(free_port()) {
    for (const int signal : {SIGINT, SIGTERM}) { // So that the rig is still taken down.
        std::signal(signal, [](int) { was_interrupted = true; });
    }
    void* shared =
        ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require_success(shared != MAP_FAILED, "cannot map shared memory");
    board_ = new (shared) Board;

    std::string path = std::filesystem::temp_directory_path() / "trunkline-perf.XXXXXX";
    require_success(::mkdtemp(path.data()) != nullptr, "cannot make a temporary folder");
    dir_ = path;
    tls::create_authority(dir_);
    for (const End end : {End::source, End::sink}) {
        certificates_[static_cast<int>(end)] = tls::issue_certificate(
            dir_, {.identity = {"bench", name_of(end), std::string(tls::default_tenant), true}});
    }
}

Rig::~Rig() {
    // Stopped first, so that none reports another's end.
    for (const int signal : {SIGSTOP, SIGKILL}) {
        for (const pid_t child : children_) {
            ::kill(child, signal);
        }
    }
    for (const pid_t child : children_) {
        ::waitpid(child, nullptr, 0);
    }
    std::error_code ignored;
    std::filesystem::remove_all(dir_, ignored);
    ::munmap(board_, sizeof(Board));
}

std::string Rig::dir(End end) const {
    return dir_ / name_of(end);
}

std::string Rig::memif(End end) const {
    return std::string("net_memif0,role=") + (end == End::sink ? "server" : "client") +
           ",socket=" + (dir_ / "memif").string();
}

unsigned Rig::core(End end) {
    const std::vector<unsigned> cores = allowed_cores();
    return cores[cores.size() - (end == End::source && cores.size() > 1 ? 2 : 1)];
}

void Rig::pin_to_core_of(End end) {
    pin_this_thread(std::array{core(end)});
}

void Rig::spawn(const std::function<void()>& work) {
    std::cout.flush();
    const pid_t child = ::fork();
    require_success(child >= 0, "cannot start a process");
    if (child > 0) {
        children_.push_back(child);
        count_cpu_of(child);
        return;
    }
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        work();
    } catch (const std::exception& error) {
        std::cerr << "trunkline-perf: " << error.what() << '\n';
        ::_exit(1);
    }
    ::_exit(0);
}

void Rig::count_cpu_of(pid_t process) {
    errno = ::clock_getcpuclockid(process, &cpu_clocks_.emplace_back());
    require_success(errno == 0, "cannot find a process's CPU clock");
}

double Rig::cpu_seconds() const {
    double seconds = 0;
    for (const clockid_t clock : cpu_clocks_) {
        timespec used{};
        require_success(::clock_gettime(clock, &used) == 0, "cannot read a process's CPU clock");
        seconds += static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
    }
    return seconds;
}

bool Rig::wait(const std::function<bool()>& condition, Duration limit) {
    const Time deadline = Clock::now() + limit;
    while (!condition()) {
        const bool has_failed = std::ranges::any_of(children_, [](pid_t child) {
            siginfo_t state{};
            ::waitid(P_PID, child, &state, WEXITED | WNOHANG | WNOWAIT);
            return state.si_status != 0;
        });
        if (was_interrupted || has_failed) {
            throw std::runtime_error(was_interrupted ? "interrupted"
                                                     : "one of the run's processes failed");
        }
        const Duration left = deadline - Clock::now();
        if (left <= 0s) {
            return false;
        }
        std::this_thread::sleep_for(std::min<Duration>(left, 20ms));
    }
    return true;
}

void Rig::require(const std::function<bool()>& condition, std::string_view what) {
    if (!wait(condition, step_limit)) {
        throw std::runtime_error("gave up waiting for " + std::string(what));
    }
}

Rate Rig::measure(Duration duration, const std::function<void(Rate)>& on_second, Duration warm_up) {
    struct Sample {
        Time time;
        Tally tally;
        double cpu_seconds;
    };
    const auto sample_after = [this](Duration delay) {
        wait([] { return false; }, delay);
        return Sample{Clock::now(), board_->tally(), cpu_seconds()};
    };
    const auto rate_between = [](const Sample& from, const Sample& to) {
        const double seconds = Seconds(to.time - from.time).count();
        const auto bytes = static_cast<double>(to.tally.bytes - from.tally.bytes);
        return Rate{static_cast<double>(to.tally.frames - from.tally.frames) / seconds,
                    bytes / seconds / 1e6, (to.cpu_seconds - from.cpu_seconds) / bytes * 1e9};
    };

    require([this] { return board_->bytes.get() > 0; }, "the first frame");
    const Time warm_at = Clock::now() + warm_up;
    board_->timetable.select(warm_at, warm_at + duration);
    const Sample first = sample_after(warm_up);
    Sample last = first;
    for (Duration left = duration; left > 0s; left -= 1s) {
        const Sample previous = std::exchange(last, sample_after(std::min<Duration>(left, 1s)));
        if (on_second) {
            on_second(rate_between(previous, last));
        }
    }
    return rate_between(first, last);
}

BridgeResult Rig::finish(Rate measured) {
    // To stop a source that is behind would leave out the very frames that waited longest.
    const Timetable& timetable = board_->timetable;
    const bool has_kept_up = wait([&] { return !timetable.is_behind(); }, drain_limit);
    board_->should_stop = true;
    require([this] { return board_->is_flushed.load(); }, "the source to flush");
    wait([this] { return board_->frames.get() >= board_->frames_sent.get(); }, drain_limit);

    const auto summary = [&](const Histogram& times) {
        return has_kept_up && times.count() > 0 ? std::optional(Percentiles(times)) : std::nullopt;
    };
    return {.rate = measured,
            .tally = board_->tally(),
            .frames_sent = board_->frames_sent.get(),
            .latency = summary(timetable.latencies()),
            .send_delay = summary(timetable.send_delays())};
}

} // namespace trunkline::perf
