#include "gateway/session/client_session.hh"

#include "gateway/session/reasons.hh"
#include "tls/session.hh"

namespace trunkline::gateway {
namespace {

constexpr std::size_t bytes_per_turn = 256 * kib;

/// So that a flood of empty commands ends its turn too.
constexpr std::size_t bytes_per_step = 16;

/// How long a client has to close its end, once it has been sent everything.
constexpr Duration close_patience = std::chrono::seconds(2);

} // namespace

dataplane::Task::Reason failure_of(const dataplane::message::Flushed& flushed) {
    const std::string_view gateway = flushed.gateway.view();
    switch (flushed.outcome) {
    case dataplane::FlushOutcome::unreachable:
        return {"gateway ", gateway,
                " is unreachable; its frames are kept for dataplane_session_wait_sec"};
    case dataplane::FlushOutcome::lost:
        return {"frames for gateway ", gateway, " were lost: it stopped or was unreachable"};
    default:
        return {};
    }
}

ClientSession::ClientSession(Setup setup, std::size_t input_bytes)
    : ClientTask(setup.placement), admission_(std::move(setup.admission)),
      transport_(setup.placement.uring, std::move(setup.handover)), input_(input_bytes) {}

void ClientSession::serve() {
    budget_ = bytes_per_turn;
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
    for (std::size_t written = 1; written > 0; total += written) {
        while (is_serving() && outbox_.has_room_for_frame() && budget_ > 0 && write_next()) {
            has_composed = true;
        }
        written = outbox_.write_to(*stream_);
    }
    if (total > 0) {
        stream_->flush();
        subscriber_.note_read(total);
        written_at_ = context().now;
    }

    // Any of these may be what held input back; and a flush takes the task's place in line.
    const bool has_news = total > 0 || has_composed || publisher_.is_flushing() != was_flushing;
    if (budget_ == 0 || (is_held_ && has_news)) {
        yield();
    }
}

void ClientSession::tick() {
    dataplane::Context& worker = context();
    const bool has_frames = outbox_.holds_body() || holds_frames();
    if (stage_ != Stage::serving) {
        worker.tick_by = worker.now;
    }
    if (closes_at_) {
        if (may_close() || (has_frames && subscriber_.is_short_of_memory())) {
            close(parting_reason_.view());
        }
    } else if (!has_logged_in() && worker.now >= admission_.login_by) {
        evict(Eviction::silent, admission_.refusal.empty() ? "no login within handshake_timeout_ms"
                                                           : std::string_view(admission_.refusal));
    } else if (subscriber_.has_stalled(has_frames)) {
        evict(Eviction::stalled_subscriber, stalled_subscriber_reason);
    } else {
        if (is_held_ || stage_ != Stage::serving) {
            wake(); // A task waits in one line at a time, and this one may need two things.
        }
        on_tick();
    }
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

void ClientSession::on_command(const std::any& command) {
    if (std::any_cast<CrowdOut>(&command) != nullptr && is_open() && !has_logged_in()) {
        evict(Eviction::over_limit, "too many connections have yet to log in");
        closes_at_ = context().now; // The next tick, which is after the last message has left.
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
        context().tick_by = context().now;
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
    if (stage_ == Stage::answering && !owes_replies() && publisher_.begin_flush()) {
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
    publisher_.close();
    subscriber_.close();
}

void ClientSession::stop() {
    withdraw();
    outbox_.clear();
    transport_.socket().close();
}

} // namespace trunkline::gateway
