#pragma once

#include "protocols/messaging/worker/message_session.hh"
#include "protocols/stomp/worker/destination.hh"

namespace trunkline::gateway::stomp {

/// A client that speaks STOMP 1.0 to 1.2, on a socket or a WebSocket.
class Client final : public MessageSession {
public:
    Client(Setup setup, bool is_websocket)
        : MessageSession(std::move(setup), 2 * head_bytes_max, is_websocket) {}

private:
    static constexpr std::size_t receipt_bytes_max = 512;

    Step take_input() override;
    Step take_head(const Head& head);
    Step take_body(Parser::Event& piece);

    Step connect(const Head& head);
    Step take_request(const Head& head);
    Step send(const Head& head);
    void take_transaction(const Head& head);
    bool make_temporaries(std::string_view names);
    Reason subscribe(const Head& head, Paths::Parsed& destination);
    Step unsubscribe(const Head& head);
    std::string_view take_acknowledgement(const Head& head);
    void answer(std::string_view error, Proof proof = Proof::taken_here);

    bool needs_text_scans() const override { return is_websocket(); }
    void on_lone_gap(Consumer& consumer) override;
    void on_frame(Consumer& consumer, const wire::Frame& frame, Body body,
                  const TextScan& text) override;
    void on_browsed(Consumer& consumer) override;
    void on_confirmed(Consumer& consumer, std::string_view unconfirmed_gateways) override;
    void on_refused(Consumer& consumer, std::string_view reason) override;
    void write_receipt(std::string_view token, std::string_view failure) override;
    void write_heart_beat() override;
    void write_farewell(Eviction cause, std::string_view reason) override;
    void write_goodbye(std::string_view reason) override { write_error(reason, receipt_); }
    void write_error(std::string_view reason, std::optional<std::string_view> receipt);
    Writer write(std::string_view command) { return {outbox(), version_, is_websocket(), command}; }

    Parser parser_;
    const Paths paths_{name()};
    std::uint64_t subscriptions_without_id_ = 0;
    bool marks_frames_ = false; // As its own, for noLocal.
    Version version_ = Version::v1_0;
    std::pmr::string client_id_{context().memory.nodes()};
    std::optional<Parser::Event> event_; // Parsed, and waiting to be taken.

    // Of the frame that is being read.
    std::optional<std::string_view> receipt_;
    std::array<char, receipt_bytes_max> receipt_text_;
    bool is_sending_ = false;
    bool is_persistent_ = false;
    bool is_leaving_ = false;
};

} // namespace trunkline::gateway::stomp
