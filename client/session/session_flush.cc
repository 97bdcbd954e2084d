// The part of a Session that learns what has become of its frames.

#include "client/session/session.hh"

namespace trunkline::client {

using wire::RecordKind;

void Session::flush(wire::FlushLevel level, Time deadline) {
    const auto has_failed = [&] {
        if (level == wire::FlushLevel::stored && flush_failure_ &&
            flush_failure_->code() == ErrorCode::held) {
            flush_failure_.reset();
        }
        return flush_failure_.has_value();
    };
    // An earlier call may have left a flush on the wire, which may not cover the latest frames.
    bool has_asked = flush_ && flush_->level <= level;
    while (!has_failed() && connection_ &&
           (flush_ || !has_asked || frames_settled_ < frames_published_)) {
        if (!flush_) {
            flush_ = Flush{new_id(), frames_published_, level};
            connection_->request(RecordKind::flush, flush_->id, static_cast<std::uint8_t>(level));
            has_asked = true;
        }
        step_towards_answer(deadline, "flush");
        if (flush_ && Clock::now() >= deadline) {
            throw Error(ErrorCode::timed_out, "the gateway did not confirm the flush in time");
        }
    }
    if (const std::optional<Error> failure = std::exchange(flush_failure_, std::nullopt)) {
        throw Error(*failure);
    }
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
