#pragma once

#include "ctrl/net/connection.hh"
#include "ctrl/net/refusals.hh"

#include <list>

namespace trunkline::ctrl {

/// Where connections stay, on the setup thread, until they have shaken hands and sent their first
/// record. It is bounded in time and in number; when it is full the oldest must leave.
class HandshakeQueue {
public:
    struct Visit {
        std::shared_ptr<Connection> connection;
        std::function<void()> on_secure;

        /// One of these two ends the visit. The connection is detached by then.
        std::function<void(const wire::RecordHeader&, Bytes body)> on_first_record;
        std::function<void(Refusal, const std::string& reason)> on_failure;
    };

    HandshakeQueue(Loop& loop, Duration timeout) : loop_(loop), timeout_(timeout) {}

    void admit(Visit visit);

private:
    struct Guest {
        Guest(Loop& loop, Visit admitted) : visit(std::move(admitted)), deadline(loop) {}

        Visit visit;
        Timer deadline;
    };
    using Guests = std::list<Guest>;

    Visit dismiss(Guests::iterator guest);

    Loop& loop_;
    Duration timeout_;
    Guests guests_;
};

} // namespace trunkline::ctrl
