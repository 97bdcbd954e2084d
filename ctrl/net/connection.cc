#include "ctrl/net/connection.hh"

namespace trunkline::ctrl {
namespace {

constexpr std::size_t socket_buffer_bytes = 64 * kib;
constexpr std::size_t unsent_bytes_max = 64 * mib;
constexpr int records_per_turn_max = 64;

} // namespace

Connection::Connection(Socket socket, const tls::Context* context, tls::Role role)
    : socket_(std::move(socket.descriptor), socket_buffer_bytes),
      address_(std::move(socket.address)), uid_(socket.uid),
      session_(context != nullptr ? std::make_unique<tls::Session>(*context, role, socket_)
                                  : nullptr),
      record_(sizeof(wire::RecordHeader)) {}

ByteStream& Connection::stream() {
    return session_ ? static_cast<ByteStream&>(*session_) : socket_;
}

void Connection::attach(Loop& loop, std::size_t record_bytes_max, Handlers handlers) {
    watch_.emplace(loop, socket_.fd());
    soon_.emplace(loop);
    record_bytes_max_ = record_bytes_max;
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

std::optional<Connection::Parts> Connection::release() {
    detach();
    if (unsent_bytes_ > 0 || socket_.has_unsent()) {
        return std::nullopt;
    }
    return Parts{socket_.release(), std::move(session_)};
}

void Connection::send(wire::RecordKind kind, std::uint32_t id, std::string_view body,
                      std::uint8_t flags) {
    if (unsent_bytes_ > unsent_bytes_max) {
        return; // serve() is about to end the connection.
    }
    unsent_.push_back(wire::encode_record(kind, id, body, flags));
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
    if (session_ && !is_secure_) {
        is_secure_ = session_->handshake();
        if (is_secure_ && handlers_->on_secure) {
            std::function(handlers_->on_secure)();
        }
        if (attachment.expired()) {
            return;
        }
    }
    int records = 0;
    while ((!session_ || is_secure_) && records < records_per_turn_max && read_record()) {
        ++records;
        const std::vector<std::byte> record =
            std::exchange(record_, std::vector<std::byte>(sizeof(wire::RecordHeader)));
        record_filled_ = 0;
        std::function(handlers_->on_record)(load<wire::RecordHeader>(record.data()),
                                            Bytes(record).subspan(sizeof(wire::RecordHeader)));
        if (attachment.expired()) {
            return;
        }
    }
    write_queued();

    if (is_over_limit()) {
        end("a record can have " + std::to_string(record_bytes_max_ / kib) + " KiB at most here");
    } else if (unsent_bytes_ > unsent_bytes_max) {
        end("it does not read what it is sent");
    } else if (records == records_per_turn_max) {
        serve_soon();
    } else if (!stream().end_reason().empty()) {
        end(stream().end_reason());
    } else {
        watch_->when_readable([this] { serve(); });
        if (socket_.has_unsent()) {
            watch_->when_writable([this] { serve(); });
        }
    }
}

// A record over the limit is left with its header read and nothing more to fill.
bool Connection::read_record() {
    while (record_filled_ < record_.size()) {
        const std::size_t count = stream().read(MutableBytes(record_).subspan(record_filled_));
        if (count == 0) {
            return false;
        }
        record_filled_ += count;
        if (record_filled_ == sizeof(wire::RecordHeader)) {
            const std::size_t body_bytes = load<wire::RecordHeader>(record_.data()).body_bytes;
            if (body_bytes > record_bytes_max_) {
                return false;
            }
            record_.resize(record_filled_ + body_bytes);
        }
    }
    return true;
}

void Connection::end(std::string_view reason) {
    const auto on_end = handlers_->on_end;
    detach();
    on_end(std::string(reason));
}

} // namespace trunkline::ctrl
