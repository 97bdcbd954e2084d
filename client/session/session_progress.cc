// The part of a Session that keeps a slow reader from being taken for one that has stopped, and
// tells one that had stopped why it was closed.

#include "client/session/session.hh"

#include <poll.h>

namespace trunkline::client {
namespace {

constexpr Duration progress_spacing_max = std::chrono::milliseconds(250);
/// More than the buffers of a socket hold between the gateway and the library.
constexpr std::size_t socket_bytes_max = 16 * mib;
/// A gateway does not read a publisher that it holds, so the answer may not come.
constexpr Timeout answer_time_max{1000};

} // namespace

/// For each call to receive().
void Session::show_progress() {
    if (!connection_ || role_ != wire::ConnectionRole::data || take_stall_reason()) {
        return;
    }
    if (Rings* rings = connection_->rings()) {
        rings->note_event_taken();
        return;
    }
    const Duration stall = gateway_.subscriber_stall;
    if (stall == Duration::zero()) {
        return;
    }
    const Duration now = coarse_clock();
    // The gateway counts from the last progress that it saw, which is before the last receive().
    if (now - std::exchange(received_at_, now) >= stall / 2) {
        look_for_stall_reason();
    }
    if (connection_ && inbox_.has_events() &&
        now - progress_shown_at_ >= std::min(stall / 4, progress_spacing_max)) {
        progress_shown_at_ = now;
        connection_->request(wire::RecordKind::progress, new_id());
        connection_->send();
    }
}

/// On a socket it lies behind the frames that had been sent, and ahead of any answer.
void Session::look_for_stall_reason() {
    constexpr std::size_t filled_bytes_min = 32 * kib;
    const std::size_t before = inbox_.bytes();
    const auto has_room = [&] {
        return connection_ && !inbox_.is_full() && inbox_.bytes() < before + socket_bytes_max;
    };
    while (has_room() && take_input()) {
    }
    // An event loop cannot wait for the answer, and finds the reason when it reads on.
    if (poller_ || !has_room() || inbox_.bytes() < before + filled_bytes_min) {
        return;
    }
    progress_id_ = new_id();
    connection_->request(wire::RecordKind::progress, progress_id_, wire::wants_answer);
    connection_->send();
    const Time deadline = deadline_in(answer_time_max);
    while (has_room() && progress_id_ != 0 && Clock::now() < deadline) {
        step(deadline);
    }
}

bool Session::take_stall_reason() {
    const Rings* const rings = connection_->rings();
    const std::string_view reason = rings != nullptr ? rings->stall_reason() : "";
    if (!reason.empty()) {
        close_as_stalled(reason);
    }
    return !reason.empty();
}

// The program must hear of it now, and a gap cannot go ahead of frames. So they become part of it.
void Session::close_as_stalled(std::string_view reason) {
    inbox_.drop_frames();
    lose_connection(reason);
}

} // namespace trunkline::client
