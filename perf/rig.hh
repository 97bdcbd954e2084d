#pragma once

#include "perf/board.hh"
#include "tls/context.hh"

#include <sys/types.h>

#include <filesystem>
#include <functional>

namespace trunkline::perf {

enum class End : std::uint8_t { source, sink };

struct Rate {
    double frames_per_s = 0;
    double mb_per_s = 0;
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

    /// Runs `work` in a child process, which must not fail before the rig is destroyed.
    void spawn(const std::function<void()>& work);

    /// Returns false if `limit` passes first.
    bool wait(const std::function<bool()>& condition, Duration limit);
    void require(const std::function<bool()>& condition, std::string_view what);

    /// The sink's rate over `duration`, after a warm-up. `on_second` may be empty.
    Rate measure(Duration duration, const std::function<void(Rate)>& on_second);

private:
    std::filesystem::path dir_;
    std::array<tls::Files, 2> certificates_;
    std::uint16_t port_;
    Board* board_;
    std::vector<pid_t> children_;
};

} // namespace trunkline::perf
