#include "protocols/native/worker/leave_taking.hh"

#include "gateway/session/reasons.hh"
#include "protocols/messaging/worker/receipts.hh"

namespace trunkline::edge::native {
namespace {

/// A frame may have left the client just before it could see the request. That is far likelier if
/// it has been publishing, and such a client is also given time to be scheduled again.
constexpr Duration patience_after_asking = std::chrono::milliseconds(100);
constexpr Duration patience_after_frame = std::chrono::seconds(1);

} // namespace

void LeaveTaking::ask() {
    stage_ = std::max(stage_, Stage::asking);
}

void LeaveTaking::end_input() {
    stage_ = Stage::sealed;
    subscriber_.seal();
}

void LeaveTaking::on_tick(bool is_busy, Time now) {
    if (std::exchange(frames_at_tick_, frames_) != frames_ || is_busy) {
        patient_until_ = now + patience_after_frame;
    } else if (stage_ == Stage::asked && now >= patient_until_) {
        end_input();
    }
}

std::optional<Reply> LeaveTaking::next(Time now) {
    if (stage_ == Stage::sealed && !publisher_.is_flushing() && publisher_.begin_flush()) {
        stage_ = Stage::flushing;
    }
    if (stage_ == Stage::asking) {
        stage_ = Stage::asked;
        patient_until_ = std::max(patient_until_, now + patience_after_asking);
        return Reply{wire::RecordKind::leave, 0};
    }
    if (stage_ == Stage::bidding) {
        stage_ = Stage::over;
        return Reply{wire::RecordKind::error, 0, {stopping_reason}};
    }
    if (stage_ == Stage::flushing && !subscriber_.is_behind()) {
        if (const auto flushed = publisher_.take_flush_result()) {
            stage_ = Stage::bidding;
            return Reply{wire::RecordKind::farewell, frames_, failure_of(*flushed)};
        }
    }
    return std::nullopt;
}

} // namespace trunkline::edge::native
