#pragma once

#include "gateway/session/client_session.hh"

namespace trunkline::edge::wsapi {

/// A WebSocket on which requests come as JSON. Reading that allocates, so each goes to the control
/// core as a control record.
class Socket : public ClientSession {
protected:
    Socket(Seat seat, std::size_t request_bytes_max)
        : ClientSession(std::move(seat), request_bytes_max) {}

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

} // namespace trunkline::edge::wsapi
