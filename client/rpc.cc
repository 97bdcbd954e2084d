#include "client/session/session.hh"

namespace trunkline::client {

Rpc::Rpc(std::unique_ptr<Session> session) : session_(std::move(session)) {}
Rpc::Rpc(Rpc&& other) noexcept = default;
Rpc& Rpc::operator=(Rpc&& other) noexcept = default;
Rpc::~Rpc() = default;

Session& Rpc::session() {
    session_->note_use();
    return *session_;
}

std::string Rpc::call(std::string_view node, std::string_view action, std::string_view payload,
                      const CallOptions& options) {
    return Session::await(
        session().call(0, {.node = node, .action = action, .payload = payload}, options));
}

void Rpc::send(std::string_view node, std::string_view action, std::string_view payload,
               const CallOptions& options) {
    Session::await(session().call(wire::one_way,
                                  {.node = node, .action = action, .payload = payload}, options));
}

std::string Rpc::attach(std::string_view name, Timeout timeout) {
    return Session::await(session().attach(name, deadline_in(timeout)));
}

void Rpc::answer(const Call& call, std::string_view payload) {
    check_payload(payload);
    if (!call.is_one_way) {
        session().for_serving().answer(call, {}, payload);
    }
}

void Rpc::fail(const Call& call, std::string_view reason) {
    check_payload(reason);
    if (!call.is_one_way) {
        session().for_serving().answer(call, wire::Fault::failed, reason);
    }
}

void Rpc::interrupt() noexcept {
    session_->interrupt();
}

int Rpc::descriptor() {
    return session_->descriptor();
}

void Rpc::process() {
    session_->process();
}

void Rpc::reconnect() {
    session().make_deferred_attempt();
}

} // namespace trunkline::client
