#pragma once

#include "base/os/socket_stream.hh"
#include "client/transport/dial.hh"
#include "client/transport/rings.hh"
#include "tls/session.hh"

namespace trunkline::client {

struct GatewayInfo {
    std::string node;
    std::uint16_t shards = 0;
    bool shares_calls = false;
    bool shares_serving = false;
    std::chrono::milliseconds subscriber_stall{}; // 0 if it does not say.
};

/// One socket to a gateway, from the handshake until it closes. Only the constructor and the calls
/// that take a deadline block.
class Connection {
public:
    /// Thrown when the gateway's rings cannot be used, as behind a proxy, which drops descriptors.
    struct NoRings {};

    Connection(const Dialler& dialler, wire::ConnectionRole role, bool wants_rings, Waiter& waiter,
               Time deadline);

    const GatewayInfo& gateway() const { return gateway_; }

    /// Takes as much as it can, and returns the rest. It may keep bytes until send().
    Bytes write(Bytes bytes);

    /// Whether a record of this size can be written where the gateway reads it.
    bool takes_in_place(std::size_t size) const {
        return rings_ && size <= rings_->in_place_bytes_max();
    }
    /// Room for such a record, or null if there is none yet. It counts as written after commit().
    std::byte* claim(std::size_t size);
    void commit(std::size_t size) { rings_->commit(size); }

    /// Copies all of `bytes` to go out ahead of later writes.
    void enqueue(Bytes bytes);
    void request(wire::RecordKind kind, std::uint32_t id, std::uint8_t flags = 0, Bytes body = {});

    /// True once the kernel or the ring has everything.
    bool send();

    /// Reads once, and says whether anything came. Take every record before reading again.
    bool read() { return rings_ ? rings_->read() : reader_.read_from(stream()); }
    std::optional<wire::Record> next_record() {
        return rings_ ? rings_->next_record() : reader_.next();
    }

    /// Waits for poll(2) events, or for room if send() left something. False at the deadline.
    bool wait(short events, Time deadline, int also_fd = -1);
    /// The first half of that: what to wait for on fd(), or nothing if it has happened already.
    std::optional<short> prepare_to_wait(short events);
    /// Null on a socket.
    Rings* rings() { return rings_ ? &*rings_ : nullptr; }
    int fd() const { return socket_.fd(); }

    std::string_view end_reason() const;

    /// True if the gateway has closed its end, though there may be records left to read.
    bool has_hung_up() const;

private:
    ByteStream& stream() { return tls_ ? static_cast<ByteStream&>(*tls_) : socket_; }
    Bytes write_to_stream(Bytes bytes);
    bool write_backlog();
    std::optional<wire::Record> next_answer();
    std::optional<wire::Record> await_answer(Time deadline);
    void start_tls(const Dialler& dialler, Time deadline);
    void exchange_hello(const Dialler& dialler, wire::ConnectionRole role, bool wants_rings,
                        Time deadline);
    std::optional<wire::RingFile> await_rings(Time deadline);
    [[noreturn]] void fail_to_open(const Dialler& dialler) const;

    Waiter& waiter_;
    SocketStream socket_;
    std::optional<tls::Session> tls_;
    wire::RecordReader reader_;
    std::optional<Rings> rings_;
    std::size_t room_wanted_ = 1;
    std::vector<std::byte> backlog_;
    std::size_t backlog_written_ = 0;
    GatewayInfo gateway_;
};

} // namespace trunkline::client
