#pragma once

#include "protocols/wsapi/worker/socket.hh"
#include "protocols/wsapi/worker/stream_terms.hh"

namespace trunkline::gateway::wsapi {

/// `/api/dataplane`: one stream of `global.event`. A handshake in JSON goes to the control core,
/// which answers with StreamTerms as a command.
class Stream final : public Socket {
public:
    explicit Stream(Setup setup) : Socket(std::move(setup), 16 * kib) {}

    void on_command(const std::any& command) override;

private:
    enum class State : std::uint8_t { idle, activating, active };
    using Text = FixedString<256>;

    Step take_input() override;
    Step take_handshake();
    Step take_data();
    void begin_frame(const websocket::Piece& first);
    Step finish_frame();
    void subscribe(std::string_view selector);
    void refuse(std::string_view reason);

    void on_frame(Consumer& consumer, const wire::Frame& frame, Body body,
                  const TextScan& text) override;
    void on_gap(const dataplane::Gap& gap) override;
    void on_confirmed(Consumer& consumer, std::string_view unconfirmed_gateways) override;
    void on_refused(Consumer& /*consumer*/, std::string_view reason) override { refuse(reason); }

    State state_ = State::idle;
    Text ident_key_; // Empty on a stream that only receives.
    Text ident_id_;
    Text io_type_key_;
    Text input_id_;
    bool wants_envelope_ = false;
    std::optional<TextScan> scan_; // Of a message that has come whole.
};

} // namespace trunkline::gateway::wsapi
