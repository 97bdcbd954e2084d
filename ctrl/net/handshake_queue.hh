#pragma once

#include "ctrl/net/connection.hh"

#include <list>

namespace trunkline::ctrl {

/// What is to become of a new connection. It ends with one of the three `on_` calls that are last
/// here, and the connection is detached by then.
struct Handshake {
    std::shared_ptr<Connection> connection;
    std::function<void()> on_secure;

    /// For a protocol without records: whether Connection::early() holds all of its opening.
    std::function<bool()> has_opening;
    std::function<void()> on_opening;

    std::function<void(const wire::RecordHeader&, Bytes body)> on_first_record;
    std::function<void(Refusal, const std::string& reason)> on_failure;
};

/// Where every link and client waits, on the setup thread, until it has done its TLS handshake and
/// said its first words. It is bounded in time and in number; when it is full the oldest fails.
class HandshakeQueue {
public:
    HandshakeQueue(Loop& loop, Duration timeout) : loop_(loop), timeout_(timeout) {}

    /// Adds each connection that a listening socket accepts.
    void listen(Descriptor listener, const std::function<Handshake(Socket)>& begin);
    void add(Handshake handshake);

private:
    struct Entry {
        Entry(Loop& loop, Handshake added) : handshake(std::move(added)), deadline(loop) {}

        Handshake handshake;
        Timer deadline;
    };

    Handshake take(std::list<Entry>::iterator entry);

    Loop& loop_;
    Duration timeout_;
    std::list<Entry> entries_;
    std::list<Acceptor> acceptors_;
};

} // namespace trunkline::ctrl
