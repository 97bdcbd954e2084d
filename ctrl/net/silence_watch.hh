#pragma once

#include "base/event/loop.hh"

namespace trunkline::ctrl {

/// Shuts a client's TCP socket down once its host has answered nothing for `timeout`, so that
/// whoever serves it sees the end. A client that is slow, or does not read at all, is left alone.
/// The socket must outlive it.
class SilenceWatch {
public:
    SilenceWatch(Loop& loop, int socket, Duration timeout);

private:
    void check();

    int socket_;
    Duration timeout_;
    Timer next_check_;
};

} // namespace trunkline::ctrl
