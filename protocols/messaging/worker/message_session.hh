#pragma once

#include "gateway/session/client_session.hh"
#include "protocols/messaging/worker/consumers.hh"
#include "protocols/messaging/worker/frame_builder.hh"
#include "protocols/messaging/worker/heartbeat.hh"
#include "protocols/messaging/worker/receipts.hh"
#include "protocols/websocket/worker/reader.hh"

namespace trunkline::gateway {

/// What the codecs of other products' protocols share. Their messages are not frames, so each is
/// translated: from input() to builder(), and from consumers() to outbox().
class MessageSession : public ClientSession, protected Consumers::Listener {
protected:
    using Proof = Receipts::Proof;

    MessageSession(Setup setup, std::size_t input_bytes, bool is_websocket = false);

    virtual void write_receipt(std::string_view /*token*/, std::string_view /*failure*/) {}
    virtual void write_heart_beat() {}

    /// For an eviction, which may come too early in the session for an ordinary message.
    virtual void write_farewell(Eviction /*cause*/, std::string_view /*reason*/) {}

    /// For a drain, which is no fault of the client's.
    virtual void write_goodbye(std::string_view /*reason*/) {}

    // A codec that overrides one of these calls it too.
    bool write_next() override;
    bool owes_replies() const override {
        return !receipts_.empty() || !consumers_.are_all_confirmed();
    }
    Time codec_due() const override;
    void on_tick() override;
    void let_go() override;
    Close how_to_close() const override { return Close::half_first; }

    FrameBuilder& builder() { return builder_; }
    Consumers& consumers() { return consumers_; }
    Heartbeat& heartbeat() { return heartbeat_; }
    bool is_websocket() const { return websocket_.has_value(); }

    /// Unique in the mesh, for ids.
    std::string_view name() const { return name_.view(); }
    std::uint64_t wall_clock_now_ms() const { return wall_clock_ms_; }

    /// Reads more into input(), or straight into builder(). On a WebSocket, messages run together.
    Step fill_input();
    Step fill_frame(std::size_t& bytes_due);

    /// For a protocol that goes by WebSocket messages. Nothing, if there is no more for now.
    websocket::Piece* next_piece();
    void drop_piece() { piece_.reset(); }

    /// As a control record. False if it must be tried again.
    bool tell_control(Bytes message);

    /// At once if it can be, and otherwise in turn. Ask owes_too_much() first.
    void acknowledge(std::string_view token, Proof proof = Proof::taken_here);
    bool owes_too_much() const { return receipts_.is_full(); }
    bool owes_nothing() const { return receipts_.empty(); }

    Step part_with(websocket::Status status, std::string_view reason);

private:
    void on_frame(Consumer&, const wire::Frame&, Body, const TextScan&) override {}
    void on_confirmed(Consumer&, std::string_view) override {}
    void on_refused(Consumer&, std::string_view) override {}

    void begin_turn() final { wall_clock_ms_ = wall_clock_ms(); }
    void end_turn() final;
    std::uint64_t hidden_frames() const final;
    std::size_t grown_bytes() const final { return builder_.grown_bytes(); }
    void shrink() final { builder_.shrink(); }
    void on_new_rights() final { builder_.forget_name(); }
    bool has_settled() final;
    bool holds_frames() const final { return consumers_.holds_frames(); }
    void write_last(std::string_view reason, const dataplane::message::Flushed* flushed) final;

    std::size_t read_payload(MutableBytes into);
    void answer_control(const websocket::Piece& piece);

    FrameBuilder builder_{context(), *this, publisher(), admission().access};
    Consumers consumers_{context(), subscriber(), admission().access};
    Receipts receipts_{publisher(), transactions(), context().memory.nodes()};
    Heartbeat heartbeat_;
    FixedString<48> name_;
    std::uint64_t wall_clock_ms_ = 0;

    std::optional<websocket::Reader> websocket_;
    std::optional<websocket::Piece> piece_;
    websocket::Status close_status_ = websocket::Status::normal;

    std::uint64_t unacknowledged_ = 0;
    Time settle_by_ = never;
};

} // namespace trunkline::gateway
