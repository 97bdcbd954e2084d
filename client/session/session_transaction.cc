#include "client/session/session.hh"

namespace trunkline::client {

void Session::begin() {
    if (transaction_ != Transaction::none) {
        throw std::invalid_argument("a transaction has begun already");
    }
    if (connection_) {
        take_input();
    }
    await_farewell(never);
    while (!connection_) {
        reconnect(never);
    }
    connection_->request(wire::RecordKind::begin, new_id());
    transaction_ = Transaction::open;
    frames_before_transaction_ = frames_published_;
}

void Session::rollback() {
    if (std::exchange(transaction_, Transaction::none) == Transaction::none) {
        throw std::invalid_argument("no transaction has begun");
    }
    if (connection_) {
        connection_->request(wire::RecordKind::rollback, new_id());
        connection_->send();
    }
    // No flush need ask about its frames.
    frames_settled_ =
        frames_settled_ >= frames_before_transaction_ ? frames_published_ : frames_settled_;
}

void Session::commit(Time deadline) {
    const auto rolled_back = [] {
        return Error(ErrorCode::rolled_back,
                     "the transaction was rolled back: its connection or a subscription ended");
    };
    if (transaction_ != Transaction::open || !connection_) {
        rollback();
        throw rolled_back();
    }
    const std::uint64_t connection = connections_;
    try {
        ask({wire::RecordKind::commit}, deadline, "commit");
    } catch (const Error&) {
        rollback(); // It does nothing if the commit has left.
        throw;
    }
    transaction_ = Transaction::none;
    frames_settled_ =
        frames_settled_ >= frames_before_transaction_ ? frames_published_ : frames_settled_;
    if (connections_ != connection) { // Then it has committed an empty one.
        throw rolled_back();
    }
}

} // namespace trunkline::client
