#pragma once

#include "base/os/descriptor.hh"
#include "perf/rig/board.hh"
#include "tls/context.hh"

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>

namespace trunkline::perf {

enum class End : std::uint8_t { source, sink };

struct Rate {
    double frames_per_s = 0;
    double mb_per_s = 0;
    double cpu_s_per_gb = 0; // Of all the run's processes, in user space and in the kernel.
};

struct BridgeResult {
    Rate rate;
    Tally tally;
    std::uint64_t frames_sent;

    /// The longest pause between frames in the two seconds before `late_selector`, and after.
    double pause_before_ms = 0;
    double pause_after_ms = 0;

    /// At a fixed rate that was kept up. The source's own delay is part of the latency.
    std::optional<Percentiles> latency;
    std::optional<Percentiles> send_delay;

    std::uint64_t lost() const { return frames_sent - std::min(frames_sent, tally.frames); }
    bool is_clean() const {
        return lost() + tally.duplicated + tally.reordered + tally.corrupt + tally.gaps == 0;
    }
};

/// All that one run needs, and takes away again: a folder, certificates, a port, child processes.
/// Its functions throw std::runtime_error.
class Rig {
public:
    Rig();
    Rig(const Rig&) = delete;
    Rig& operator=(const Rig&) = delete;
    ~Rig();

    Board& board() const { return *board_; }
    std::uint16_t port() const { return port_; }
    std::string dir(End end) const;
    const tls::Files& certificate(End end) const { return certificates_[static_cast<int>(end)]; }
    std::string memif(End end) const;

    /// The two ends get a core each, if there are two.
    static unsigned core(End end);
    static void pin_to_core_of(End end);

    /// Runs `work` in a child process, which must not fail before the rig is destroyed.
    void spawn(const std::function<void()>& work);

    /// Counts the CPU time of a process that someone else started, as it does a child's.
    void count_cpu_of(pid_t process);

    /// Returns false if `limit` passes first.
    bool wait(const std::function<bool()>& condition, Duration limit);
    void require(const std::function<bool()>& condition, std::string_view what);

    /// The sink's rate over `duration`, after a warm-up. `on_second` may be empty.
    Rate measure(Duration duration, const std::function<void(Rate)>& on_second,
                 Duration warm_up = std::chrono::milliseconds(500));

    /// Stops the source, and waits for what it sent.
    BridgeResult finish(Rate measured);

private:
    double cpu_seconds() const;

    std::filesystem::path dir_;
    std::array<tls::Files, 2> certificates_;
    std::uint16_t port_;
    Board* board_;
    std::vector<pid_t> children_;
    std::vector<clockid_t> cpu_clocks_;
};

} // namespace trunkline::perf
