#include "protocols/wsapi/worker/api_socket.hh"

namespace trunkline::gateway::wsapi {
namespace {

constexpr unsigned unanswered_max = 8;

} // namespace

Step ApiSocket::take_input() {
    if (!has_request()) {
        return gather_request();
    }
    const Step step = unanswered_ < unanswered_max ? forward_request() : Step::must_wait;
    unanswered_ += step == Step::taken ? 1 : 0;
    return step;
}

void ApiSocket::send_control_record(BufferRef record) {
    if (!is_serving()) {
        return;
    }
    record = charge_control_record(std::move(record));
    if (!record) {
        evict(Eviction::stalled_subscriber, "too slow: there is no room for more replies");
        return;
    }
    replies_.push_back(std::move(record));
    wake();
}

void ApiSocket::on_command(const std::any& command) {
    Socket::on_command(command);
    if (std::any_cast<LeaveUnanswered>(&command) != nullptr && is_serving()) {
        --unanswered_;
        wake();
    }
}

bool ApiSocket::write_next() {
    if (replies_.empty()) {
        return false;
    }
    Buffer& reply = *replies_.front();
    outbox().begin();
    outbox().add_body(Body(reply, 0, chain_size(&reply)));
    websocket::end_message(outbox(), websocket::Opcode::text);
    replies_.pop_front();
    --unanswered_;
    return true;
}

} // namespace trunkline::gateway::wsapi
