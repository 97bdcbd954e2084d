#pragma once

#include "protocols/wsapi/worker/socket.hh"

namespace trunkline::gateway::wsapi {

/// `/api/apisocket`. The control core answers each request with a control record, or with
/// LeaveUnanswered.
class ApiSocket final : public Socket {
public:
    explicit ApiSocket(Setup setup)
        : Socket(std::move(setup), wire::call_bytes_max), replies_(context().memory.nodes()) {
        log_in({});
    }

    void send_control_record(BufferRef record) override;

    /// The command for a request that wants no reply.
    struct LeaveUnanswered {};

private:
    Step take_input() override;
    bool write_next() override;
    void on_command(const std::any& command) override;
    bool owes_replies() const override { return unanswered_ > 0; }
    void let_go() override { replies_.clear(); }

    unsigned unanswered_ = 0; // With the replies that have yet to be written.
    std::pmr::list<BufferRef> replies_;
};

} // namespace trunkline::gateway::wsapi
