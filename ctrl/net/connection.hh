#pragma once

#include "base/event/sockets.hh"
#include "base/os/socket_stream.hh"
#include "ctrl/net/refusals.hh"
#include "tls/session.hh"
#include "wire/record_reader.hh"

#include <deque>

namespace trunkline::ctrl {

/// Records over a socket, with TLS or without, on an event loop. It never reads past the record
/// that it is on, so between two records it can move to another loop or to a worker.
class Connection : public std::enable_shared_from_this<Connection> {
public:
    struct Handlers {
        std::function<void()> on_secure; // The TLS handshake is complete.
        std::function<void(const wire::RecordHeader&, Bytes body)> on_record;
        std::function<void(const std::string& reason)> on_end;

        /// For a protocol without records. It runs after any TLS handshake, and whenever early()
        /// grows.
        std::function<void()> on_early_bytes;
    };
    /// `context` may be null.
    Connection(Socket socket, const tls::Context* context, tls::Role role);

    /// Lets the first byte decide whether there is TLS. The context is asked for only then, since a
    /// reload may replace it. It is null if there is none to offer.
    Connection(Socket socket, std::function<const tls::Context*()> offer_tls);

    /// Handlers run from the loop, never from inside a call made here.
    void attach(Loop& loop, std::size_t record_bytes_max, Handlers handlers);
    void detach();

    /// Works while detached too, as far as the socket takes it at once.
    void send(wire::RecordKind kind, std::uint32_t id, std::string_view body,
              std::uint8_t flags = 0) {
        send(wire::encode_record(kind, id, body, flags));
    }
    void send(std::string bytes);

    /// Takes it apart for a worker. Nothing, if the socket has not taken all that was sent.
    std::optional<tls::Handover> release();

    void set_dscp(unsigned dscp) const { socket_.set_dscp(dscp); }

    int fd() const { return socket_.fd(); }
    const std::string& address() const { return address_; }
    std::optional<std::uint32_t> uid() const { return uid_; }
    tls::Session* session() const { return session_.get(); }
    std::string& early() { return early_; }
    bool can_send() const { return !session_ || is_secure_; }
    /// What kind of fault it has ended on, if it has.
    std::optional<Refusal> ending() const { return ending_; }
    std::size_t unsent_bytes() const { return unsent_bytes_; }

private:
    ByteStream& stream();
    void serve();
    bool has_first_byte();
    bool read_next();
    void write_queued();
    void serve_soon();
    void end(Refusal refusal, std::string_view reason);

    SocketStream socket_;
    std::string address_;
    std::optional<std::uint32_t> uid_;
    std::unique_ptr<tls::Session> session_;
    bool is_secure_ = false;
    std::function<const tls::Context*()> offer_tls_; // Until the first byte has come.
    std::optional<Refusal> ending_;

    std::optional<Watch> watch_;
    std::optional<Timer> soon_;
    std::shared_ptr<const Handlers> handlers_;
    std::size_t record_bytes_max_ = 0;

    wire::RecordReader reader_;
    std::string early_;
    std::deque<std::string> unsent_;
    std::size_t first_written_ = 0;
    std::size_t unsent_bytes_ = 0;
};

} // namespace trunkline::ctrl
