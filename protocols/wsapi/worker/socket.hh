#pragma once

#include "protocols/messaging/worker/message_session.hh"

namespace trunkline::gateway::wsapi {

/// A WebSocket on which requests come as JSON. Reading that allocates, so each goes to the control
/// core as a control record.
class Socket : public MessageSession {
protected:
    Socket(Setup setup, std::size_t request_bytes_max)
        : MessageSession(std::move(setup), request_bytes_max, true) {}

    /// Reads on until input() holds one whole text message, which has_request() then says. A binary
    /// one is counted and dropped.
    Step gather_request();
    bool has_request() const { return has_request_; }
    std::string_view request() { return text_of(input().unparsed()); }
    void drop_request();
    Step forward_request();

private:
    bool has_request_ = false;
};

} // namespace trunkline::gateway::wsapi
