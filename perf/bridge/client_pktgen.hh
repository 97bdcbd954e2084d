#pragma once

// Pktgen's two ends as programs on the client library.

#include "perf/rig/board.hh"

namespace trunkline::perf {

struct Attachment {
    std::string socket_path;
    std::string topic;
    bool shared_memory = true;
};

/// Publishes until `board.should_stop` or the count is reached, flushes, and then sends the count.
void run_client_source(const Attachment& attachment, const Plan& plan, std::uint64_t frames_max,
                       Board& board);

/// Checks frames until it has as many as the source sent, or until `patience` passes without one.
/// It puts the source's count on the board if it gets it.
void run_client_sink(const Attachment& attachment, const Plan& plan, Duration patience,
                     Board& board, void (*on_subscribed)());

} // namespace trunkline::perf
