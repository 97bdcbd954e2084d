#pragma once

#include "base/event/loop.hh"
#include "base/os/socket_stream.hh"
#include "protocols/websocket/worker/reader.hh"

namespace trunkline::gateway::dashboard {

/// One dashboard's WebSocket. A ping follows each update, and the next waits for the pong, so a
/// slow viewer has at most one update queued, counting the kernel's buffers.
class Viewer {
public:
    /// `response` is what accepts the upgrade.
    Viewer(Loop& loop, Descriptor socket, std::string response);

    bool is_gone() const { return !socket_.end_reason().empty() || has_closed(); }

    /// For how long it has been taking its last update, or nothing if it can have another.
    std::optional<Duration> busy_for(Time now) const;
    void send(std::string_view update, Time now);

private:
    using Opcode = websocket::Opcode;

    bool has_unsent() const { return written_ < unsent_.size() || socket_.has_unsent(); }
    bool has_closed() const { return is_closing_ && !has_unsent(); }
    void queue(Opcode opcode, std::string_view payload);
    void close(websocket::Status status, std::string_view reason);
    void read();
    void write();

    SocketStream socket_;
    websocket::Reader reader_{socket_};
    Watch watch_;
    std::string unsent_;
    std::size_t written_ = 0;
    Time sent_at_ = Clock::now();
    bool awaits_pong_ = false;
    bool is_closing_ = false;
    unsigned frames_since_update_ = 0;
};

} // namespace trunkline::gateway::dashboard
