#pragma once

#include "base/os/descriptor_limit.hh"
#include "ctrl/net/connection.hh"
#include "ctrl/net/source_shares.hh"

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
/// said its first words. It is bounded in time and in number; when it is full, SourceShares
/// chooses one to fail. So does a client for which the process has no descriptor to spare.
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

    using Id = SourceShares::Id;

    Handshake take(Id id);
    std::optional<Handshake> take_for(Id id, std::optional<DescriptorUse> use);

    Loop& loop_;
    Duration timeout_;
    std::map<Id, Entry> entries_;
    SourceShares shares_;
    Id next_id_ = 0;
    std::list<Acceptor> acceptors_;
};

} // namespace trunkline::ctrl
