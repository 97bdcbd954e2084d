#pragma once

#include "client/connection.hh"

namespace trunkline::client {

/// What is behind a Control: one request at a time, over one control connection after another.
class ControlSession {
public:
    struct Answer {
        bool is_refusal;
        std::string text;
    };

    explicit ControlSession(const Options& options);

    /// Throws Error if no answer comes. `action` finishes "cannot ..." in its reason.
    Answer ask(wire::RecordKind kind, Bytes body, Time deadline, std::string_view action);

    void interrupt() noexcept { waiter_.interrupt(); }

private:
    void connect(Time deadline);
    bool is_still_open(Time deadline);

    Endpoint endpoint_;
    Timeout connect_timeout_;
    Waiter waiter_;
    std::optional<Connection> connection_;
    std::uint32_t last_id_ = 0;
};

} // namespace trunkline::client
