#include "client/session/session.hh"

namespace trunkline::client {

bool Session::begin(Time deadline) {
    if (transaction_ != Transaction::none) {
        throw std::invalid_argument("a transaction has begun already");
    }
    if (connection_) {
        take_input();
    }
    if (!await_connection(deadline)) {
        wants_room_ = true;
        watch();
        return false;
    }
    connection_->request(wire::RecordKind::begin, new_id());
    transaction_ = Transaction::open;
    frames_before_transaction_ = frames_published_;
    return true;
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

Exchange Session::commit(Time deadline) {
    const auto rolled_back = [] {
        return Error(ErrorCode::rolled_back,
                     "the transaction was rolled back: its connection or a subscription ended");
    };
    if (transaction_ != Transaction::open || !connection_) {
        rollback();
        throw rolled_back();
    }
    Exchange exchange = ask({wire::RecordKind::commit}, deadline, "commit");
    exchange.check = [this, rolled_back, check = std::move(exchange.check),
                      connection = connections_, frames = frames_published_] {
        std::optional<std::string> answer = check();
        if (answer) {
            transaction_ = Transaction::none;
            if (frames_settled_ >= frames_before_transaction_) {
                frames_settled_ = std::max(frames_settled_, frames);
            }
            if (connections_ != connection) { // Then it has committed an empty one.
                throw rolled_back();
            }
        }
        return answer;
    };
    exchange.abandon = [this, abandon = std::move(exchange.abandon)] {
        abandon();
        if (transaction_ != Transaction::none) {
            rollback(); // It does nothing if the commit has left.
        }
    };
    return exchange;
}

} // namespace trunkline::client
