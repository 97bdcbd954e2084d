#include "gateway/session/client_session.hh"

#include "gateway/session/reasons.hh"
#include "tls/session.hh"

namespace trunkline::gateway {
namespace {

constexpr std::size_t bytes_per_turn = 256 * kib;

constexpr std::size_t written_bytes_per_turn = 512 * kib;
/// A client that moves this much in a turn is a heavy job, as is one that is behind.
constexpr std::size_t heavy_bytes_min = 64 * kib;
/// The session, a page of each buffer, and what the control core keeps of a client.
constexpr std::size_t session_bytes = 20 * kib;
/// So that a flood of empty commands ends its turn too.
constexpr std::size_t bytes_per_step = 16;

/// How long a client has to close its end, once it has been sent everything.
constexpr Duration close_patience = std::chrono::seconds(2);

} // namespace

dataplane::Task::Reason failure_of(const dataplane::message::Flushed& flushed) {
    const std::string_view gateway = flushed.gateway.view();
    switch (flushed.outcome) {
    case dataplane::FlushOutcome::held:
        return {"gateway ", gateway,
                " is unreachable; its frames are held in the store, and still to arrive"};
    case dataplane::FlushOutcome::store_failed:
        return {"the store of gateway ", gateway,
                " is full or has failed; the frames are only in memory"};
    case dataplane::FlushOutcome::lost:
        return {"frames for gateway ", gateway,
                " were lost: it stopped or was forgotten, or the store could not keep them"};
    case dataplane::FlushOutcome::refused:
        return {
            "frames were refused: their queue is full, and this connection could not wait for it"};
    default:
        return {};
    }
}

ClientSession::ClientSession(Setup setup, std::size_t input_bytes)
    : ClientTask(setup.placement), admission_(std::move(setup.admission)),
      transport_(setup.placement.uring, std::move(setup.handover)), input_(input_bytes) {
    outbox_.set_narrow(true);
}

void ClientSession::serve() {
    budget_ = bytes_per_turn;
    moved_bytes_ = 0;
    begin_turn();
    read_input();
    publisher_.note_backlog(budget_ == 0);
    write_output();
    if (stage_ != Stage::serving && is_serving()) {
        advance_drain();
    }
    if (closes_at_) {
        linger();
    }
    end_turn();
    count_memory();
    set_heavy(moved_bytes_ >= heavy_bytes_min || !outbox_.empty());
    context().scheduler.charge(static_cast<dataplane::Work>(moved_bytes_ / 4));
}

void ClientSession::count_memory() {
    const Time now = context().now;
    const bool uses_socket = stream_ == &transport_;
    footprint_.note_moved(moved_bytes_, now);
    if (footprint_.is_busy(now) && uses_socket) {
        footprint_.try_to_widen();
    }
    outbox_.set_narrow(uses_socket && !footprint_.is_wide());
    const std::size_t grown = input_.grown_bytes() + outbox_.grown_bytes() + grown_bytes();
    footprint_.set(session_bytes + transport_.narrow_bytes() + fixed_bytes() + grown);
    if (rests_at_ == never && (grown > 0 || footprint_.is_wide() || can_shrink())) {
        rests_at_ = now + dataplane::Footprint::period;
    }
}

void ClientSession::rest() {
    if (!footprint_.is_busy(context().now)) {
        footprint_.try_to_narrow();
        outbox_.shrink();
        if (is_dry_ && !is_held_) { // Otherwise the codec may still have views of the input.
            input_.shrink();
        }
        shrink();
    }
    rests_at_ = never;
    moved_bytes_ = 0;
    count_memory();
}

void ClientSession::read_input() {
    Step step = Step::taken;
    is_dry_ = false;
    while (step == Step::taken && is_serving() && budget_ > 0) {
        spend(bytes_per_step);
        if (stage_ > Stage::settling) {
            discard_input(); // A client that is stuck in a write would never read its last
                             // messages.
        }
        step = outbox_.has_room_for_reply() && stage_ <= Stage::settling ? take_input()
                                                                         : Step::must_wait;
    }
    is_held_ = step == Step::must_wait || !outbox_.has_room_for_reply();
    if (!is_serving()) {
        return;
    }
    if (step == Step::needs_input && is_dry_ && !transport_.end_reason().empty()) {
        part(transport_.end_reason());
        if (how_to_close() == Close::at_once) {
            close(transport_.end_reason());
        }
    } else if (step == Step::taken || (step == Step::needs_input && budget_ == 0)) {
        yield();
    }
}

/// True if nothing is left.
bool ClientSession::discard_input() {
    budget_ = bytes_per_turn;
    do {
        input_.consume(input_.unparsed().size());
    } while (read(input_.room()) > 0 && budget_ > 0);
    if (!is_dry_) {
        yield();
    }
    return is_dry_;
}

void ClientSession::write_output() {
    const bool was_flushing = publisher_.is_flushing();
    budget_ = bytes_per_turn;
    std::size_t total = 0;
    bool has_composed = false;
    for (std::size_t written = 1; written > 0 && total < written_bytes_per_turn; total += written) {
        while (is_serving() && outbox_.has_room_for_frame() && budget_ > 0 && write_next()) {
            has_composed = true;
        }
        written = outbox_.write_to(*stream_, written_bytes_per_turn - total);
    }
    if (total > 0) {
        stream_->flush();
        subscriber_.note_read(total);
        moved_bytes_ += total;
        written_at_ = context().now;
    }

    // Any of these may be what held input back; and a flush takes the task's place in line.
    const bool has_news = total > 0 || has_composed || publisher_.is_flushing() != was_flushing;
    if (budget_ == 0 || total == written_bytes_per_turn || (is_held_ && has_news)) {
        yield();
    }
}

std::optional<Time> ClientSession::tick_due() const {
    if (closes_at_ || stage_ != Stage::serving || is_held_ || subscriber_.holds_publishers() ||
        publisher_.passes_holds() || outbox_.holds_body() || holds_frames()) {
        return context().now;
    }
    return std::min({has_logged_in() ? never : admission_.login_by, rests_at_, codec_due()});
}

// The kernel wakes a writer only once a third of its buffer is free, and a slow reader can take
// minutes over that.
bool ClientSession::has_stalled(bool has_frames) {
    const dataplane::Context& worker = context();
    if (subscriber_.holds_publishers() && stream_ == &transport_ &&
        worker.now - probed_at_ > worker.settings.subscriber_stall / 4) {
        probed_at_ = worker.now;
        const std::size_t backlog = transport_.socket().kernel_backlog();
        const std::size_t before = std::exchange(kernel_backlog_, backlog);
        subscriber_.note_read(before - std::min(before, backlog));
    }
    return subscriber_.has_stalled(has_frames,
                                   subscriber_.holds_publishers() ? hidden_frames() : 0);
}

void ClientSession::tick() {
    dataplane::Context& worker = context();
    const bool has_frames = outbox_.holds_body() || holds_frames();
    dataplane::break_cycles(publisher_, subscriber_, stage_ != Stage::serving);
    if (worker.now >= rests_at_) {
        rest();
    }
    if (closes_at_) {
        if (may_close() || (has_frames && subscriber_.is_short_of_memory())) {
            close(parting_reason_.view());
        }
    } else if (!has_logged_in() && worker.now >= admission_.login_by) {
        evict(Eviction::silent, admission_.refusal.empty() ? "no login within handshake_timeout_ms"
                                                           : std::string_view(admission_.refusal));
    } else if (has_stalled(has_frames)) {
        evict(Eviction::stalled_subscriber,
              subscriber_.is_in_cycle() ? deadlocked_reason : stalled_subscriber_reason);
    } else {
        if (is_held_ || stage_ != Stage::serving) {
            wake(); // A task waits in one line at a time, and this one may need two things.
        }
        on_tick();
    }
}

bool ClientSession::log_in(std::string_view key) {
    const std::vector<std::string>& keys = admission_.keys;
    const auto given = std::ranges::find_if(
        keys, [key](const std::string& one) { return tls::is_same_secret(key, one); });
    if (!admission_.refusal.empty()) {
        evict(Eviction::forbidden, admission_.refusal);
    } else if (!keys.empty() && given == keys.end() && !admission_.has_given_key) {
        evict(Eviction::forbidden, "the password is not this gateway's cresco_service_key");
    } else if (!has_logged_in()) {
        key_given_ = given != keys.end() ? given - keys.begin() : 0;
        has_logged_in_.store(true, std::memory_order_release);
    }
    return has_logged_in();
}

void ClientSession::on_command(const std::any& command) {
    if (!is_open()) {
        return;
    }
    if (std::any_cast<CrowdOut>(&command) != nullptr && !has_logged_in()) {
        evict(Eviction::over_limit, "too many connections have yet to log in");
        closes_at_ = context().now; // The next tick, which is after the last message has left.
    } else if (const auto* expel = std::any_cast<Expel>(&command)) {
        evict(Eviction::forbidden, expel->reason);
    } else if (const auto* change = std::any_cast<SetRights>(&command)) {
        admission_.access.rights.swap(change->rights);
        subscriber_.set_rights(admission_.access.rights);
        if (change->may_publish_less) {
            transactions_.doom_sends("the access rules have changed since its frames were sent");
        }
        on_new_rights();
    }
}

bool ClientSession::may_ask_control() {
    const bool is_congested = context().control.is_congested();
    if (is_congested) {
        yield();
    }
    return !is_congested;
}

BufferRef ClientSession::allocate_control_record(std::size_t bytes) {
    dataplane::TenantQuota& quota = context().accounts[admission_.access.tenant_id].published;
    return may_ask_control() && quota.admits(bytes, wire::Tier::telemetry)
               ? quota.charge(quota.pool().allocate(bytes), wire::Tier::telemetry)
               : nullptr;
}

// It has left the pool already, so it needs no more room.
BufferRef ClientSession::charge_control_record(BufferRef from_control) {
    dataplane::TenantQuota& quota = context().accounts[admission_.access.tenant_id].published;
    return quota.admits(0, wire::Tier::telemetry)
               ? quota.charge(std::move(from_control), wire::Tier::telemetry)
               : nullptr;
}

void ClientSession::tell_control(BufferRef record) {
    context().control.notify(dataplane::notice::ControlRecord{id(), record.detach()});
}

void ClientSession::drain() {
    if (is_serving() && stage_ == Stage::serving) {
        stage_ = Stage::settling;
        wake();
    }
}

void ClientSession::end_input() {
    stage_ = Stage::answering;
    subscriber_.seal();
}

void ClientSession::advance_drain() {
    if (stage_ == Stage::settling && has_settled()) {
        end_input();
    }
    if (stage_ == Stage::answering && !owes_replies() &&
        publisher_.begin_flush(wire::FlushLevel::stored)) {
        stage_ = Stage::flushing;
    }
    if (stage_ != Stage::flushing || !outbox_.has_room_for_reply()) {
        return;
    }
    if (const auto flushed = publisher_.take_flush_result()) {
        const Reason failure = failure_of(*flushed);
        part(Reason{stopping_reason, failure.empty() ? "" : "; ", failure.view()}.view(),
             &*flushed);
    }
}

Step ClientSession::evict(Eviction cause, std::string_view reason) {
    if (is_serving()) {
        note_eviction(cause);
    }
    return part(reason);
}

Step ClientSession::part(std::string_view reason, const dataplane::message::Flushed* flushed) {
    if (is_serving()) {
        write_last(reason, flushed);
        parting_reason_.append(reason);
        closes_at_ = context().now + std::max(context().settings.session_wait, close_patience);
        wake();
    }
    return Step::must_wait;
}

// It holds nobody back while the client, which may be a stalled one, takes its last messages.
void ClientSession::linger() {
    withdraw();
    const bool is_input_over = discard_input() && !transport_.end_reason().empty();
    if (!outbox_.empty() || !transport_.socket().is_drained()) {
        return;
    }
    if (!std::exchange(has_sent_all_, true)) {
        if (how_to_close() == Close::half_first) {
            transport_.socket().end_sending();
        }
        closes_at_ = std::min(*closes_at_,
                              context().now +
                                  (how_to_close() == Close::at_once ? Duration{} : close_patience));
    }
    if (is_input_over || may_close()) {
        close(parting_reason_.view());
    }
}

// A drain has a deadline of its own, so a client that reads slowly can have until then.
bool ClientSession::may_close() const {
    const bool is_waited_for = stage_ != Stage::serving && !eviction();
    return context().now >= *closes_at_ &&
           (!is_waited_for || (outbox_.empty() && transport_.socket().is_received()));
}

void ClientSession::withdraw() {
    let_go();
    is_held_ = false;
    transactions_.close();
    publisher_.close();
    subscriber_.close();
}

void ClientSession::stop() {
    withdraw();
    outbox_.clear();
    footprint_.release();
    transport_.socket().close();
}

} // namespace trunkline::gateway
