#include "protocols/messaging/worker/message_session.hh"

#include "base/text/decimal.hh"
#include "gateway/session/reasons.hh"

namespace trunkline::gateway {
namespace {

using websocket::Opcode;
using websocket::Status;

/// How long a client may go on sending in a drain, or take over an acknowledgement.
constexpr Duration settling_patience = std::chrono::seconds(1);

/// So that a flood of empty WebSocket frames ends its turn too.
constexpr std::size_t bytes_per_piece = 16;

Status status_for(dataplane::Eviction cause) {
    switch (cause) {
    case dataplane::Eviction::malformed:
        return Status::protocol_error;
    case dataplane::Eviction::stalled_subscriber:
        return Status::try_again_later;
    case dataplane::Eviction::over_limit:
        return Status::too_big;
    default:
        return Status::policy_violation;
    }
}

} // namespace

MessageSession::MessageSession(Setup setup, std::size_t input_bytes, bool is_websocket)
    : ClientSession(std::move(setup), input_bytes),
      name_{Decimal(context().settings.run).view(), "-", Decimal(id()).view()} {
    if (is_websocket) {
        websocket_.emplace(transport());
    }
}

websocket::Piece* MessageSession::next_piece() {
    while (!piece_ && is_serving() && has_budget() && outbox().has_room_for_reply()) {
        piece_ = websocket_->next();
        note_read(piece_ ? piece_->bytes.size() + bytes_per_piece : 0);
        if (!piece_) {
            if (!websocket_->fault().empty()) {
                evict(Eviction::malformed, websocket_->fault());
            }
            break;
        }
        heartbeat_.note_heard(context().now);
        if (websocket::is_control(piece_->opcode)) {
            answer_control(*std::exchange(piece_, std::nullopt));
        }
    }
    return piece_ ? &*piece_ : nullptr;
}

void MessageSession::answer_control(const websocket::Piece& piece) {
    if (piece.opcode == Opcode::ping) {
        outbox().begin();
        outbox().add(piece.bytes);
        websocket::end_message(outbox(), Opcode::pong);
    } else if (piece.opcode == Opcode::close) {
        part(closed_by_peer);
    }
}

std::size_t MessageSession::read_payload(MutableBytes into) {
    std::size_t count = websocket_ ? 0 : read(into);
    if (count > 0) {
        heartbeat_.note_heard(context().now);
    }
    // One piece at a time, since a close may be next and these bytes must be parsed before it.
    while (websocket_ && count == 0 && next_piece() != nullptr) {
        count = move_bytes(piece_->bytes, into);
        if (piece_->bytes.empty()) {
            drop_piece();
        }
    }
    return count;
}

Step MessageSession::fill_input() {
    const std::size_t count = read_payload(input().room());
    input().commit(count);
    return count > 0 ? Step::taken : Step::needs_input;
}

Step MessageSession::fill_frame(std::size_t& bytes_due) {
    const MutableBytes room = builder_.room();
    if (room.empty()) {
        return Step::must_wait;
    }
    const std::size_t count = read_payload(room.first(std::min(room.size(), bytes_due)));
    builder_.commit(count);
    bytes_due -= count;
    return count > 0 ? Step::taken : Step::needs_input;
}

bool MessageSession::tell_control(Bytes message) {
    BufferRef record = allocate_control_record(message.size());
    if (!record) {
        return false;
    }
    store(record->extend(message.size()).data(), message);
    ClientSession::tell_control(std::move(record));
    return true;
}

void MessageSession::acknowledge(std::string_view token, Proof proof) {
    if (proof == Proof::taken_here && receipts_.empty()) {
        write_receipt(token, {});
    } else {
        receipts_.add(token, proof);
    }
}

bool MessageSession::write_next() {
    if (const auto due = receipts_.next()) {
        write_receipt(due->token, due->failure);
        return true;
    }
    const std::optional<std::size_t> looked_at = consumers_.deliver(*this);
    spend(looked_at.value_or(0));
    return looked_at.has_value();
}

void MessageSession::end_turn() {
    if (is_held() && consumers_.are_all_confirmed()) {
        // Its acknowledgements are stuck behind its frames, which its own subscription may hold up.
        subscriber().overdraw();
    }
    if (written_at() == context().now) {
        heartbeat_.note_sent(context().now);
    }
}

// Frames that await an acknowledgement, or else those that the client's socket and library can
// take without making room for more.
std::uint64_t MessageSession::hidden_frames() const {
    constexpr std::size_t hidden_bytes = 512 * kib;
    constexpr std::size_t head_bytes = 100;
    const std::uint64_t unacknowledged = consumers_.unacknowledged();
    return unacknowledged > 0 ? unacknowledged
                              : hidden_bytes / (subscriber().mean_frame_bytes() + head_bytes);
}

Time MessageSession::codec_due() const {
    if (!receipts_.empty() || consumers_.may_have_lone_gaps() ||
        builder_.progressed_at() != never) {
        return context().now;
    }
    return std::min(heartbeat_.beat_at(), heartbeat_.dead_at());
}

void MessageSession::on_tick() {
    dataplane::Context& worker = context();
    if (is_held()) {
        heartbeat_.note_heard(worker.now);
    }
    if (worker.now >= heartbeat_.dead_at()) {
        evict(Eviction::silent, "nothing came for twice the agreed time between heart-beats");
        return;
    }
    if (builder_.progressed_at() < worker.now - worker.settings.session_wait) {
        evict(Eviction::stalled_publisher, stalled_publisher_reason);
        return;
    }
    if (worker.now >= heartbeat_.beat_at()) {
        heartbeat_.note_sent(worker.now);
        if (outbox().empty()) {
            write_heart_beat();
            wake();
        }
    }
    if ((outbox().empty() && !holds_frames() && consumers_.tell_lone_gap(*this)) ||
        !receipts_.empty()) {
        wake();
    }
}

// Input is still read meanwhile, since acknowledgements open the prefetch for the rest.
bool MessageSession::has_settled() {
    subscriber().seal();
    const std::uint64_t before = std::exchange(unacknowledged_, consumers_.unacknowledged());
    const bool is_behind = subscriber().is_behind() || holds_frames();
    if (is_behind || unacknowledged_ != before || settle_by_ == never) {
        settle_by_ = context().now + settling_patience;
    }
    return (!is_behind && unacknowledged_ == 0 && is_dry()) || context().now >= settle_by_;
}

Step MessageSession::part_with(Status status, std::string_view reason) {
    close_status_ = status;
    return part(reason);
}

void MessageSession::write_last(std::string_view reason,
                                const dataplane::message::Flushed* flushed) {
    if (eviction()) {
        write_farewell(*eviction(), reason);
        close_status_ = status_for(*eviction());
    } else if (flushed != nullptr) {
        write_goodbye(reason);
        close_status_ = Status::going_away;
    }
    heartbeat_ = {};
    if (websocket_) {
        outbox().begin();
        outbox().add(websocket::close_payload(close_status_, reason).view());
        websocket::end_message(outbox(), Opcode::close);
    }
}

void MessageSession::let_go() {
    consumers_.clear();
    receipts_.clear();
    builder_.close();
}

} // namespace trunkline::gateway
