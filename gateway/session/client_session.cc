#include "gateway/session/client_session.hh"

#include "base/text/decimal.hh"
#include "gateway/session/control_records.hh"
#include "gateway/session/reasons.hh"
#include "tls/secret.hh"

namespace trunkline::edge {
namespace {

using websocket::Opcode;
using websocket::Status;

constexpr std::size_t bytes_per_turn = 256 * kib;
/// So that a flood of empty commands ends its turn too.
constexpr std::size_t bytes_per_step = 16;

/// Closing on unread input sends a reset, which can overtake the farewell.
constexpr Duration close_patience = std::chrono::seconds(2);

/// How long a client that is dismissed may go on sending, or take over an acknowledgement.
constexpr Duration settling_patience = std::chrono::seconds(1);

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

ClientSession::ClientSession(Seat seat, std::size_t input_bytes)
    : Task(seat.pipeline, seat.id), admission_(std::move(seat.admission)),
      transport_(seat.ring, std::move(seat.handover)),
      publisher_(pipeline().ingress(), id(), *this),
      subscriber_(pipeline().subscriptions(), id(), *this, admission_.access), input_(input_bytes),
      outbox_(admission_.is_websocket), builder_(context(), publisher_, admission_.access),
      consumers_(context(), subscriber_), receipts_(publisher_, context().memory.nodes()),
      name_{Decimal(context().settings.run).view(), "-", Decimal(id()).view()} {
    if (admission_.is_websocket) {
        websocket_.emplace(transport_);
    }
}

void ClientSession::start() {
    transport_.socket().start(*this);
}

void ClientSession::serve() {
    budget_ = bytes_per_turn;
    wall_clock_ms_ = wall_clock_ms();
    read_input();
    publisher_.note_backlog(budget_ == 0);
    write_output();
    if (leaving_ != Leaving::no && is_serving()) {
        take_leave();
    }
    if (closes_at_) {
        linger();
    }
    context().tick_by = std::min({context().tick_by, heartbeat_.beat_at(), heartbeat_.dead_at()});
}

void ClientSession::read_input() {
    Step step = Step::taken;
    is_dry_ = false;
    while (step == Step::taken && is_serving() && budget_ > 0) {
        spend(bytes_per_step);
        step = outbox_.has_room_for_reply() && leaving_ <= Leaving::settling ? take_input()
                                                                             : Step::must_wait;
    }
    is_held_ = step == Step::must_wait || !outbox_.has_room_for_reply();
    if (!is_serving()) {
        return;
    }
    if (step == Step::needs_input && is_dry_ && !transport_.end_reason().empty()) {
        part(transport_.end_reason());
    } else if (step == Step::taken || (step == Step::needs_input && budget_ == 0)) {
        yield();
    } else if (is_held_ && consumers_.are_all_confirmed()) {
        // Its acknowledgements are stuck behind its frames, which its own subscription may hold up.
        subscriber_.overdraw();
    }
}

websocket::Piece* ClientSession::next_piece() {
    while (!piece_ && is_serving() && budget_ > 0 && outbox_.has_room_for_reply()) {
        piece_ = websocket_->next();
        is_dry_ = !piece_;
        if (is_dry_) {
            if (!websocket_->fault().empty()) {
                evict(Eviction::malformed, websocket_->fault());
            }
            break;
        }
        heartbeat_.note_heard(context().now);
        spend(piece_->bytes.size() + bytes_per_step);
        if (websocket::is_control(piece_->opcode)) {
            answer_control(*std::exchange(piece_, std::nullopt));
        }
    }
    return piece_ ? &*piece_ : nullptr;
}

void ClientSession::answer_control(const websocket::Piece& piece) {
    if (piece.opcode == Opcode::ping) {
        outbox_.begin();
        outbox_.add(piece.bytes);
        outbox_.end(Opcode::pong);
    } else if (piece.opcode == Opcode::close) {
        part(closed_by_peer);
    }
}

std::size_t ClientSession::read(MutableBytes into) {
    if (!websocket_) {
        const std::size_t count = transport_.read(into);
        is_dry_ = count == 0;
        if (count > 0) {
            heartbeat_.note_heard(context().now);
        }
        spend(count);
        return count;
    }
    // One piece at a time, since a close may be next and these bytes must be parsed before it.
    std::size_t count = 0;
    while (count == 0 && next_piece() != nullptr) {
        count = move_bytes(piece_->bytes, into);
        if (piece_->bytes.empty()) {
            drop_piece();
        }
    }
    return count;
}

Step ClientSession::fill_input() {
    const std::size_t count = read(input_.room());
    input_.commit(count);
    return count > 0 ? Step::taken : Step::needs_input;
}

Step ClientSession::fill_frame(std::size_t& bytes_due) {
    const MutableBytes room = builder_.room();
    if (room.empty()) {
        return Step::must_wait;
    }
    const std::size_t count = read(room.first(std::min(room.size(), bytes_due)));
    builder_.commit(count);
    bytes_due -= count;
    return count > 0 ? Step::taken : Step::needs_input;
}

bool ClientSession::log_in(std::string_view key) {
    if (!admission_.refusal.empty()) {
        evict(Eviction::forbidden, admission_.refusal);
    } else if (admission_.key && !tls::is_same_secret(key, *admission_.key)) {
        evict(Eviction::forbidden, "the password is not this gateway's cresco_service_key");
    } else {
        has_logged_in_.store(true, std::memory_order_relaxed);
    }
    return has_logged_in();
}

void ClientSession::crowd_out() {
    if (is_open() && !has_logged_in()) {
        evict(Eviction::over_limit, "too many connections have yet to log in");
        closes_at_ = context().now; // The next tick, which is after the farewell has left.
        context().tick_by = context().now;
    }
}

bool ClientSession::may_ask_control() {
    const bool is_congested = context().control.is_congested();
    if (is_congested) {
        yield();
    }
    return !is_congested;
}

bool ClientSession::tell_control(Bytes message) {
    BufferRef control_record =
        may_ask_control()
            ? allocate_control_record(context(), admission_.access.tenant_id, message.size())
            : nullptr;
    if (!control_record) {
        return false;
    }
    store(control_record->extend(message.size()).data(), message);
    context().control.notify(dataplane::notice::ControlRecord{id(), control_record.detach()});
    return true;
}

void ClientSession::acknowledge(std::string_view token, Proof proof) {
    if (proof == Proof::taken_here && receipts_.empty()) {
        write_receipt(token, {});
    } else {
        receipts_.add(token, proof);
    }
}

bool ClientSession::compose() {
    if (!is_serving() || !outbox_.has_room_for_frame() || budget_ == 0) {
        return false;
    }
    if (const auto due = receipts_.next()) {
        write_receipt(due->token, due->failure);
        return true;
    }
    const std::optional<std::size_t> looked_at = consumers_.deliver(*this);
    spend(looked_at.value_or(0));
    return looked_at || compose_own();
}

void ClientSession::write_output() {
    const bool was_flushing = publisher_.is_flushing();
    budget_ = bytes_per_turn;
    std::size_t total = 0;
    bool has_composed = false;
    for (std::size_t written = 1; written > 0; total += written) {
        while (compose()) {
            has_composed = true;
        }
        written = outbox_.write_to(transport_);
    }
    if (total > 0) {
        transport_.flush();
        subscriber_.note_read(total);
        heartbeat_.note_sent(context().now);
    }
    // Any of these may be what held input back; and a flush takes the task's place in line.
    const bool has_news = total > 0 || has_composed || publisher_.is_flushing() != was_flushing;
    if (budget_ == 0 || (is_held_ && has_news)) {
        yield();
    }
}

void ClientSession::tick() {
    const dataplane::Context& worker = context();
    const bool holds_frames = outbox_.holds_body() || consumers_.holds_frames();
    if (is_held_) {
        heartbeat_.note_heard(worker.now);
    }
    if (closes_at_) {
        // The drain has a deadline of its own, so a client that reads slowly can have until then.
        const bool is_reading = leaving_ != Leaving::no && !transport_.socket().is_received();
        if ((worker.now >= *closes_at_ && !is_reading) ||
            (holds_frames && subscriber_.is_short_of_memory())) {
            close(parting_reason_.view());
        }
    } else if (!has_logged_in() && worker.now >= admission_.login_by) {
        evict(Eviction::silent, admission_.refusal.empty() ? "no login within handshake_timeout_ms"
                                                           : std::string_view(admission_.refusal));
    } else if (worker.now >= heartbeat_.dead_at()) {
        evict(Eviction::silent, "nothing came for twice the agreed time between heart-beats");
    } else if (subscriber_.has_stalled(holds_frames)) {
        evict(Eviction::stalled_subscriber, stalled_subscriber_reason);
    } else if (builder_.has_stalled(worker.settings.session_wait)) {
        evict(Eviction::stalled_publisher, stalled_publisher_reason);
    } else {
        if (worker.now >= heartbeat_.beat_at()) {
            heartbeat_.note_sent(worker.now);
            if (outbox_.empty()) {
                write_heart_beat();
                wake();
            }
        }
        if (outbox_.empty() && !consumers_.holds_frames() && consumers_.tell_lone_gap(*this)) {
            wake();
        }
        if (is_held_ || !receipts_.empty() || leaving_ != Leaving::no) {
            wake(); // A task waits in one line at a time, and this one may need two things.
        }
        on_tick();
        context().tick_by = std::min({worker.tick_by, heartbeat_.beat_at(), heartbeat_.dead_at()});
    }
}

Step ClientSession::evict(Eviction cause, std::string_view reason) {
    if (is_serving()) {
        note_eviction(cause);
        write_farewell(cause, reason);
    }
    return part(reason, status_for(cause));
}

Step ClientSession::part(std::string_view reason, Status status) {
    if (is_serving()) {
        parting_reason_.append(reason);
        closes_at_ = context().now + std::max(context().settings.session_wait, close_patience);
        heartbeat_ = {};
        if (websocket_) {
            outbox_.begin();
            outbox_.add(websocket::close_payload(status, reason).view());
            outbox_.end(Opcode::close);
        }
        wake();
    }
    return Step::must_wait;
}

void ClientSession::dismiss() {
    if (is_serving() && leaving_ == Leaving::no) {
        leaving_ = Leaving::settling;
        settle_by_ = context().now + settling_patience;
        subscriber_.seal();
        wake();
    }
}

// Input is still read meanwhile, since acknowledgements open the prefetch for the rest.
bool ClientSession::has_settled() {
    const std::uint64_t before = std::exchange(unacknowledged_, consumers_.unacknowledged());
    const bool is_behind = subscriber_.is_behind() || consumers_.holds_frames();
    if (is_behind || unacknowledged_ != before) {
        settle_by_ = context().now + settling_patience;
    }
    return (!is_behind && unacknowledged_ == 0 && is_dry_) || context().now >= settle_by_;
}

// The flush keeps what the client publishes at its next gateway from overtaking.
void ClientSession::take_leave() {
    if (leaving_ == Leaving::settling && has_settled()) {
        leaving_ = Leaving::answering;
    }
    if (leaving_ == Leaving::answering && receipts_.empty() && consumers_.are_all_confirmed() &&
        !owes_replies() && publisher_.begin_flush()) {
        leaving_ = Leaving::flushing;
    }
    if (leaving_ != Leaving::flushing || !outbox_.has_room_for_reply()) {
        return;
    }
    if (const auto flushed = publisher_.take_flush_result()) {
        const Reason failure = failure_of(*flushed);
        const Reason reason{stopping_reason, failure.empty() ? "" : "; ", failure.view()};
        write_goodbye(reason.view());
        part(reason.view(), Status::going_away);
    }
}

// It holds nobody back while the client, which may be a stalled one, takes its farewell.
void ClientSession::linger() {
    withdraw();
    std::size_t discarded = 1;
    for (budget_ = bytes_per_turn; discarded > 0 && budget_ > 0; spend(discarded)) {
        input_.consume(input_.unparsed().size());
        discarded = transport_.read(input_.room());
    }
    if (discarded > 0) {
        yield();
    }
    if (!outbox_.empty() || !transport_.socket().is_drained()) {
        return;
    }
    if (discarded == 0 && !transport_.end_reason().empty()) {
        close(parting_reason_.view());
    } else if (!std::exchange(has_ended_sending_, true)) {
        if (!may_miss_farewell()) {
            transport_.socket().end_sending();
        }
        closes_at_ = std::min(*closes_at_, context().now + close_patience);
    }
}

void ClientSession::withdraw() {
    let_go();
    is_held_ = false;
    consumers_.clear();
    receipts_.clear();
    builder_.abandon();
    publisher_.close();
    subscriber_.close();
}

void ClientSession::stop() {
    withdraw();
    outbox_.clear();
    transport_.socket().close();
}

} // namespace trunkline::edge
