#pragma once

// Pktgen's loads, as programs on the client library.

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

struct WaveOptions {
    std::vector<std::string> sink_paths;
    unsigned subscribers = 1; // At each sink, each on a connection of its own.
    unsigned frames = 64;     // A wave must fit `subscriber_buffer_bytes`.
};

/// Publishes a wave of frames, checks it at every subscriber, and starts again. The gateways get
/// the same bursts however many there are to serve. Throws std::runtime_error on any fault.
///
/// It logs "warm", and then "N frames" after the timed part. Each time it waits for a line of
/// input, so that the gateways can be measured at rest.
void run_waves(const Attachment& source, const Plan& plan, const WaveOptions& options,
               Duration duration);

} // namespace trunkline::perf
