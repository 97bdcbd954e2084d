#include "services/dashboard/viewer.hh"

namespace trunkline::gateway::dashboard {
namespace {

/// Bounds both the pongs that are queued and the time spent reading.
constexpr unsigned viewer_frames_per_update_max = 32;
constexpr std::size_t viewer_buffer_bytes = 16 * kib;

} // namespace

Viewer::Viewer(Loop& loop, Descriptor socket, std::string response)
    : socket_(std::move(socket), viewer_buffer_bytes), watch_(loop, socket_.fd()),
      unsent_(std::move(response)) {
    read();
}

std::optional<Duration> Viewer::busy_for(Time now) const {
    return awaits_pong_ || has_unsent() ? std::optional(now - sent_at_) : std::nullopt;
}

void Viewer::send(std::string_view update, Time now) {
    queue(Opcode::text, update);
    queue(Opcode::ping, "");
    sent_at_ = now;
    awaits_pong_ = true;
    frames_since_update_ = 0;
    write();
}

void Viewer::queue(Opcode opcode, std::string_view payload) {
    unsent_.append(text_of(websocket::FrameHead(opcode, payload.size()).bytes()));
    unsent_.append(payload);
}

void Viewer::close(websocket::Status status, std::string_view reason) {
    queue(Opcode::close, websocket::close_payload(status, reason).view());
    is_closing_ = true;
}

void Viewer::read() {
    using Code = websocket::Status;
    while (!is_closing_) {
        const std::optional<websocket::Piece> piece = reader_.next();
        if (!reader_.fault().empty()) {
            close(Code::protocol_error, reader_.fault());
        } else if (!piece) {
            break;
        } else if (!is_control(piece->opcode)) {
            close(Code::policy_violation, "the dashboard is read-only");
        } else if (++frames_since_update_ > viewer_frames_per_update_max) {
            close(Code::policy_violation, "too many control frames");
        } else if (piece->opcode == Opcode::close) {
            close(Code::normal, "");
        } else if (piece->opcode == Opcode::ping) {
            queue(Opcode::pong, text_of(piece->bytes));
        } else {
            awaits_pong_ = false;
        }
    }
    write();
    if (!is_closing_ && !is_gone()) {
        watch_.when_readable([this] { read(); });
    }
}

void Viewer::write() {
    written_ += socket_.send(bytes_of(unsent_).subspan(written_));
    if (has_unsent()) {
        watch_.when_writable([this] { write(); });
    } else {
        unsent_.clear();
        written_ = 0;
    }
}

} // namespace trunkline::gateway::dashboard
