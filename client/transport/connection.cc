#include "client/transport/connection.hh"

#include "base/os/descriptor_passing.hh"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

namespace trunkline::client {
namespace {

using wire::RecordKind;

constexpr std::size_t send_buffer_bytes = 128 * kib;
/// From this size on, a body goes from the caller's memory straight to the local socket.
constexpr std::size_t direct_bytes_min = 32 * kib;

constexpr std::string_view not_the_protocol = "the other end does not speak the client protocol";

} // namespace

Connection::Connection(const Dialler& dialler, wire::ConnectionRole role, bool wants_rings,
                       Waiter& waiter, Time deadline)
    : waiter_(waiter), socket_(dialler.dial(waiter, deadline), send_buffer_bytes) {
    if (dialler.tls() != nullptr) {
        start_tls(dialler, deadline);
    }
    try {
        exchange_hello(dialler, role, wants_rings, deadline);
    } catch (const std::system_error&) {
        throw NoRings{};
    }
}

void Connection::start_tls(const Dialler& dialler, Time deadline) {
    tls_.emplace(*dialler.tls(), tls::Role::dialler, socket_);
    while (!tls_->handshake()) {
        if (!end_reason().empty() || !wait(POLLIN, deadline)) {
            fail_to_open(dialler);
        }
    }
}

void Connection::exchange_hello(const Dialler& dialler, wire::ConnectionRole role, bool wants_rings,
                                Time deadline) {
    std::string hello(wire::client_magic);
    if (wants_rings) {
        hello += static_cast<char>(wire::wants_rings);
    }
    request(RecordKind::hello, wire::client_protocol_version, static_cast<std::uint8_t>(role),
            bytes_of(hello));
    std::optional<wire::RingFile> rings = wants_rings ? await_rings(deadline) : std::nullopt;
    const std::optional<wire::Record> answer = await_answer(deadline);
    if (!answer) {
        fail_to_open(dialler);
    }
    if (answer->header.kind == RecordKind::error) {
        const bool is_stopping = wire::Fault{answer->header.flags} == wire::Fault::unreachable;
        dialler.fail(is_stopping ? ErrorCode::unreachable : ErrorCode::refused,
                     text_of(answer->body));
    }
    const unsigned flags = answer->header.flags;
    ByteReader body(answer->body);
    const auto welcome = body.read<wire::Welcome>();
    gateway_ = {std::string(body.text(welcome.node_bytes)), welcome.shards,
                (flags & wire::Welcome::shares_calls) != 0,
                (flags & wire::Welcome::shares_serving) != 0};
    if (role == wire::ConnectionRole::control) {
        socket_.set_dscp(flags >> wire::Welcome::dscp_shift);
    }
    if (answer->header.kind != RecordKind::welcome || !body.ok() || welcome.shards == 0) {
        dialler.fail(ErrorCode::refused, not_the_protocol);
    }
    gateway_.subscriber_stall = std::chrono::milliseconds(body.read<std::uint32_t>());
    if (answer->header.id != wire::client_protocol_version) {
        dialler.fail(ErrorCode::refused, "it speaks another version of the client protocol");
    }
    if (rings) {
        rings_.emplace(std::move(*rings), socket_);
    }
}

// Peeks, to get the descriptor. await_answer() later reads the `rings` record and skips it.
std::optional<wire::RingFile> Connection::await_rings(Time deadline) {
    send();
    wait(POLLIN, deadline);
    wire::RecordHeader offer{};
    Descriptor file = peek_with_descriptor(fd(), std::as_writable_bytes(std::span(&offer, 1)));
    if (offer.kind != RecordKind::rings) {
        return std::nullopt;
    }
    return wire::RingFile(std::move(file), offer.id);
}

void Connection::fail_to_open(const Dialler& dialler) const {
    const std::string_view reason = end_reason();
    if (reason.empty()) {
        dialler.fail(ErrorCode::unreachable, "it did not answer in time");
    }
    const bool just_closed = reason == socket_.end_reason() || reason == closed_by_peer;
    dialler.fail(just_closed ? ErrorCode::unreachable : ErrorCode::refused, reason);
}

Bytes Connection::write(Bytes bytes) {
    return write_backlog() ? write_to_stream(bytes) : bytes;
}

std::byte* Connection::claim(std::size_t size) {
    const MutableBytes room = write_backlog() ? rings_->room() : MutableBytes{};
    room_wanted_ = size;
    return room.size() >= size ? room.data() : nullptr;
}

Bytes Connection::write_to_stream(Bytes bytes) {
    if (rings_) {
        room_wanted_ = 1;
        if (!bytes.empty()) {
            rings_->commit(move_bytes(bytes, rings_->room()));
        }
        return bytes;
    }
    ByteStream& to = stream();
    while (!bytes.empty() && to.end_reason().empty()) {
        const bool is_direct = !tls_ && bytes.size() >= direct_bytes_min;
        if (is_direct || to.writable() == 0) {
            to.flush();
            if (socket_.has_unsent()) {
                break;
            }
        }
        if (is_direct) {
            const ssize_t sent = ::send(socket_.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
            if (sent >= 0 || errno == EAGAIN) {
                return bytes.subspan(std::max<ssize_t>(sent, 0));
            }
            // The stream meets the same error when it next sends, and records it.
        }
        const std::size_t count = std::min(bytes.size(), to.writable());
        to.write(bytes.first(count));
        bytes = bytes.subspan(count);
    }
    return bytes;
}

bool Connection::write_backlog() {
    if (backlog_.empty()) {
        return true;
    }
    const Bytes rest = write_to_stream(Bytes(backlog_).subspan(backlog_written_));
    backlog_written_ = backlog_.size() - rest.size();
    if (!rest.empty()) {
        return false;
    }
    backlog_ = std::vector<std::byte>(); // It may have held most of a large frame.
    backlog_written_ = 0;
    return true;
}

void Connection::enqueue(Bytes bytes) {
    backlog_.insert(backlog_.end(), bytes.begin(), bytes.end());
}

void Connection::request(RecordKind kind, std::uint32_t id, std::uint8_t flags, Bytes body) {
    const wire::RecordHeader header{static_cast<std::uint32_t>(body.size()), id, kind, flags, 0};
    enqueue(object_bytes(header));
    enqueue(body);
}

bool Connection::send() {
    const bool is_written = write_backlog();
    if (rings_) {
        rings_->flush();
    } else {
        stream().flush();
    }
    return is_written && !socket_.has_unsent() && end_reason().empty();
}

std::optional<short> Connection::prepare_to_wait(short events) {
    if (socket_.has_unsent() || !backlog_.empty()) {
        events |= POLLOUT;
    }
    if (!rings_ || events == 0) {
        return events;
    }
    const bool must_sleep = rings_->prepare_to_sleep((events & POLLIN) != 0,
                                                     (events & POLLOUT) != 0 ? room_wanted_ : 0);
    return must_sleep ? std::optional<short>(POLLIN) : std::nullopt;
}

bool Connection::wait(short events, Time deadline, int also_fd) {
    // A program that only polls never sleeps, so it asks for no doorbell.
    if (rings_ && Clock::now() >= deadline) {
        return false;
    }
    const std::optional<short> awaited = prepare_to_wait(events);
    return !awaited || waiter_.wait(fd(), *awaited, deadline, also_fd);
}

std::optional<wire::Record> Connection::next_answer() {
    while (std::optional<wire::Record> record = next_record()) {
        const RecordKind kind = record->header.kind;
        if (kind == RecordKind::welcome || kind == RecordKind::done || kind == RecordKind::error) {
            return record;
        }
    }
    return std::nullopt;
}

std::optional<wire::Record> Connection::await_answer(Time deadline) {
    do {
        send();
        if (std::optional<wire::Record> answer = next_answer()) {
            return answer;
        }
    } while ((read() || (end_reason().empty() && wait(POLLIN, deadline))) &&
             Clock::now() < deadline);
    return next_answer();
}

bool Connection::has_hung_up() const {
    pollfd socket{fd(), POLLRDHUP, 0};
    return ::poll(&socket, 1, 0) > 0;
}

std::string_view Connection::end_reason() const {
    if (rings_ ? rings_->is_broken() : reader_.is_broken()) {
        return not_the_protocol;
    }
    return tls_ ? tls_->end_reason() : socket_.end_reason();
}

} // namespace trunkline::client
