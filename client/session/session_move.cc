// The part of a Session that leaves a gateway which is stopping, and finds the next.

#include "base/time.hh"
#include "client/session/session.hh"

namespace trunkline::client {

/// Tries each gateway once, from the one after the last in use.
void Session::open_any(Time deadline) {
    std::string reasons;
    ErrorCode code = ErrorCode::refused;
    for (std::size_t left = diallers_.size(); left > 0; --left) {
        Dialler& dialler = diallers_[next_dialler_++ % diallers_.size()];
        try {
            dialler.reload_revocations();
            open(dialler, deadline);
            return;
        } catch (const Error& error) {
            if (error.code() == ErrorCode::interrupted) {
                throw;
            }
            // While any may come back, it is worth trying again.
            code = code == ErrorCode::unreachable ? code : error.code();
            reasons.append(reasons.empty() ? "" : "; ").append(error.what());
        }
        if (Clock::now() >= deadline) {
            break;
        }
    }
    throw Error(code, reasons);
}

/// A program that only publishes reads nothing otherwise. Frames for its subscriptions are left
/// where they are, so that a slow subscriber still slows their publishers.
void Session::poll_gateway() {
    polled_at_ = coarse_clock();
    if (connection_->has_hung_up()) {
        leaving_ = Leaving::agreed;
    } else if (inbox_.is_empty()) {
        take_input();
    }
}

/// Frames sent to the next gateway could overtake those that this one has not yet flushed.
void Session::await_farewell(Time deadline) {
    while (connection_ && leaving_ != Leaving::no) {
        step(deadline);
        if (Clock::now() >= deadline) {
            return;
        }
    }
}

// If the gateway's count of frames differs from ours, lose_connection() reports the loss.
void Session::take_farewell(const wire::Record& farewell) {
    leaving_ = Leaving::agreed;
    if (farewell.header.id !=
        static_cast<std::uint32_t>(frames_published_ - frames_before_connection_)) {
        return;
    }
    if (!farewell.body.empty()) {
        note_flush_failure(farewell);
    }
    are_only_stored_ = false;
    frames_settled_ = frames_published_;
}

} // namespace trunkline::client
