#include "client/control_session.hh"

#include <algorithm>

namespace trunkline::client {
namespace {

bool is_farewell(const Record& record) {
    return record.header.kind == wire::RecordKind::error && record.header.id == 0;
}

Error failure(ErrorCode code, std::string_view action, std::string_view reason) {
    return {code, std::string("cannot ").append(action).append(": ").append(reason)};
}

} // namespace

ControlSession::ControlSession(const Options& options)
    : endpoint_(options), connect_timeout_(options.connect_timeout) {
    connect(never);
}

void ControlSession::connect(Time deadline) {
    connection_.emplace(endpoint_, wire::ConnectionRole::control, waiter_,
                        std::min(deadline, deadline_in(connect_timeout_)));
}

/// A connection that ended while idle is better found now, when no request is in doubt yet.
bool ControlSession::is_still_open(Time deadline) {
    do {
        while (const std::optional<Record> late = connection_->next_record()) {
            if (is_farewell(*late)) {
                return false;
            }
        }
    } while (connection_->read() && Clock::now() < deadline);
    return connection_->end_reason().empty();
}

ControlSession::Answer ControlSession::ask(wire::RecordKind kind, Bytes body, Time deadline,
                                           std::string_view action) {
    waiter_.throw_if_interrupted();
    if (!connection_ || !is_still_open(deadline)) {
        connect(deadline);
    }
    last_id_ = std::max(last_id_ + 1, 1U);
    connection_->request(kind, last_id_, 0, body);

    // Other ids are late answers, to calls that stopped waiting.
    std::optional<Record> record;
    do {
        record = connection_->await_answer(deadline);
        if (record && record->header.id == last_id_) {
            return {record->header.kind != wire::RecordKind::done,
                    std::string(text_of(record->body))};
        }
    } while (record && !is_farewell(*record) && Clock::now() < deadline);

    const bool is_dismissed = record && is_farewell(*record);
    if (!is_dismissed && connection_->end_reason().empty()) {
        throw failure(ErrorCode::timed_out, action, "the gateway did not answer in time");
    }
    const std::string reason(is_dismissed ? text_of(record->body) : connection_->end_reason());
    connection_.reset();
    throw failure(ErrorCode::connection_lost, action,
                  "the connection to the gateway ended (" + reason + ")");
}

} // namespace trunkline::client
