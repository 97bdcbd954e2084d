#include "ctrl/net/connection.hh"

#include <sys/socket.h>

namespace trunkline::ctrl {
namespace {

constexpr std::size_t socket_buffer_bytes = 64 * kib;
constexpr std::size_t unsent_bytes_max = 64 * mib;
constexpr int reads_per_turn_max = 128; // A record takes two.
constexpr std::size_t early_read_bytes = 8 * kib;
constexpr char tls_handshake_record = 22;

} // namespace

Connection::Connection(Socket socket, const tls::Context* context, tls::Role role)
    : socket_(std::move(socket.descriptor), socket_buffer_bytes),
      address_(std::move(socket.address)), uid_(socket.uid),
      session_(context != nullptr ? std::make_unique<tls::Session>(*context, role, socket_)
                                  : nullptr) {}

Connection::Connection(Socket socket, std::function<const tls::Context*()> offer_tls)
    : Connection(std::move(socket), nullptr, tls::Role::acceptor) {
    offer_tls_ = std::move(offer_tls);
}

ByteStream& Connection::stream() {
    return session_ ? static_cast<ByteStream&>(*session_) : socket_;
}

void Connection::attach(Loop& loop, std::size_t record_bytes_max, Handlers handlers) {
    watch_.emplace(loop, socket_.fd());
    soon_.emplace(loop);
    record_bytes_max_ = record_bytes_max;
    reader_ = wire::RecordReader(record_bytes_max);
    handlers_ = std::make_shared<const Handlers>(std::move(handlers));
    serve_soon();
}

void Connection::detach() {
    watch_.reset();
    soon_.reset();
    handlers_.reset();
}

void Connection::serve_soon() {
    soon_->set({}, [this] { serve(); });
}

std::optional<tls::Handover> Connection::release() {
    detach();
    if (unsent_bytes_ > 0 || socket_.has_unsent()) {
        return std::nullopt;
    }
    return tls::Handover{socket_.release(), std::move(session_), std::move(early_)};
}

void Connection::send(std::string bytes) {
    if (unsent_bytes_ > unsent_bytes_max) {
        return; // serve() is about to end the connection.
    }
    unsent_.push_back(std::move(bytes));
    unsent_bytes_ += unsent_.back().size();
    write_queued();
    if (watch_ && (socket_.has_unsent() || unsent_bytes_ > 0)) {
        serve_soon();
    }
}

void Connection::write_queued() {
    socket_.flush();
    while (!unsent_.empty() && stream().writable() > 0) {
        const Bytes rest = bytes_of(unsent_.front()).subspan(first_written_);
        const std::size_t count = std::min(rest.size(), stream().writable());
        stream().write(rest.first(count));
        stream().flush();
        unsent_bytes_ -= count;
        first_written_ += count;
        if (count == rest.size()) {
            unsent_.pop_front();
            first_written_ = 0;
        }
    }
}

// A handler may detach the connection and give it to another thread, or drop the last reference
// to it. So after each one, only this function's own copies are looked at first.
void Connection::serve() {
    const auto self = shared_from_this();
    const std::weak_ptr<const Handlers> attachment = handlers_;
    if (offer_tls_ && !has_first_byte()) {
        return;
    }
    if (session_ && !is_secure_) {
        is_secure_ = session_->handshake();
        if (is_secure_ && handlers_->on_secure) {
            std::function(handlers_->on_secure)();
        }
    }
    int reads = 0;
    while (!attachment.expired() && can_send() && reads < reads_per_turn_max) {
        if (handlers_->on_early_bytes) {
            std::function(handlers_->on_early_bytes)();
        }
        if (attachment.expired() || !read_next()) {
            break;
        }
        ++reads;
        if (const std::optional<wire::Record> record = reader_.next()) {
            std::function(handlers_->on_record)(record->header, record->body);
        }
    }
    if (attachment.expired()) {
        return;
    }
    write_queued();
    if (reader_.is_broken()) {
        end(Refusal::limit,
            "a record can have " + std::to_string(record_bytes_max_ / kib) + " KiB at most here");
    } else if (unsent_bytes_ > unsent_bytes_max) {
        end(Refusal::malformed, "it does not read what it is sent");
    } else if (reads == reads_per_turn_max) {
        serve_soon();
    } else if (const std::string_view reason = stream().end_reason(); !reason.empty()) {
        // A reset is a way to leave too, and the one that load balancers' checks prefer.
        const bool has_left = reason == closed_by_peer || reason == socket_.end_reason() ||
                              (can_send() && handlers_->on_early_bytes);
        end(has_left     ? Refusal::incomplete
            : can_send() ? Refusal::malformed
                         : Refusal::tls,
            reason);
    } else {
        watch_->when_readable([this] { serve(); });
        if (socket_.has_unsent()) {
            watch_->when_writable([this] { serve(); });
        }
    }
}

bool Connection::has_first_byte() {
    char first = 0;
    if (::recv(fd(), &first, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN) {
        watch_->when_readable([this] { serve(); });
        return false;
    }
    const tls::Context* context = std::exchange(offer_tls_, nullptr)();
    if (first == tls_handshake_record && context == nullptr) {
        end(Refusal::tls, "it asks for TLS, and tls_cert is not set");
        return false;
    }
    if (first == tls_handshake_record) {
        session_ = std::make_unique<tls::Session>(*context, tls::Role::acceptor, socket_);
    }
    return true;
}

bool Connection::read_next() {
    if (!handlers_->on_early_bytes) {
        return reader_.read_from(stream());
    }
    std::array<std::byte, early_read_bytes> bytes;
    const std::size_t count = stream().read(bytes);
    early_.append(text_of(std::span(bytes).first(count)));
    return count > 0;
}

void Connection::end(Refusal refusal, std::string_view reason) {
    ending_ = refusal;
    const auto on_end = handlers_->on_end;
    detach();
    on_end(std::string(reason));
}

} // namespace trunkline::ctrl
