#pragma once

#include "protocols/wsapi/worker/socket.hh"

namespace trunkline::edge::wsapi {

/// `/api/apisocket`. The control core answers each request with a control record, or with
/// leave_unanswered().
class ApiSocket final : public Socket {
public:
    explicit ApiSocket(Seat seat)
        : Socket(std::move(seat), wire::call_bytes_max), replies_(context().memory.nodes()) {
        log_in({});
    }

    void send_control_record(BufferRef control_record) override;
    void leave_unanswered();

private:
    Step take_input() override;
    bool compose_own() override;
    bool owes_replies() const override { return unanswered_ > 0; }
    void let_go() override { replies_.clear(); }

    unsigned unanswered_ = 0; // With the replies that have yet to be written.
    std::pmr::list<BufferRef> replies_;
};

} // namespace trunkline::edge::wsapi
