// The part of a Session that learns what has become of its frames.

#include "client/session/session.hh"

namespace trunkline::client {

using wire::RecordKind;

Exchange Session::flush(wire::FlushLevel level, Time deadline) {
    auto check = [this, level, frames = frames_published_, reports = flush_failures_reported_,
                  awaited = std::uint32_t{0}]() mutable -> std::optional<std::string> {
        if (flush_failure_) {
            reported_flush_failure_ = std::exchange(flush_failure_, std::nullopt);
            ++flush_failures_reported_;
            ++changes_;
        }
        if (std::exchange(reports, flush_failures_reported_) != flush_failures_reported_ &&
            (level != wire::FlushLevel::stored ||
             reported_flush_failure_->code() != ErrorCode::held)) {
            throw Error(*reported_flush_failure_);
        }
        if (!connection_ || (awaited != 0 && (!flush_ || flush_->id != awaited))) {
            return "";
        }
        if (!flush_) {
            flush_ = Flush{new_id(), frames_published_, level};
            connection_->request(RecordKind::flush, flush_->id, static_cast<std::uint8_t>(level));
        }
        // An earlier call may have left one on the wire, which may not cover the latest frames.
        awaited = flush_->level <= level && flush_->frames >= frames ? flush_->id : 0;
        return std::nullopt;
    };
    return {this, deadline, "flush", "the gateway did not confirm the flush in time", check};
}

void Session::note_flush_failure(const wire::Record& record) {
    const wire::Fault fault{record.header.flags};
    if (!flush_failure_ || flush_failure_->code() == ErrorCode::held) {
        flush_failure_.emplace(fault == wire::Fault::held           ? ErrorCode::held
                               : fault == wire::Fault::lost         ? ErrorCode::lost
                               : fault == wire::Fault::store_failed ? ErrorCode::store_failed
                                                                    : ErrorCode::refused,
                               std::string(text_of(record.body)));
    }
}

void Session::take_flush_answer(const wire::Record& record) {
    const bool is_error = record.header.kind == RecordKind::error;
    const wire::Fault fault{record.header.flags};
    if (is_error) {
        note_flush_failure(record);
    }
    are_only_stored_ = !is_error && fault == wire::Fault::held;
    // What is only in the gateway's memory is still in doubt if the connection ends.
    frames_settled_ = fault == wire::Fault::store_failed ? frames_settled_ : flush_->frames;
    flush_.reset();
}

} // namespace trunkline::client
