#pragma once

#include "protocols/messaging/worker/message_session.hh"
#include "protocols/openwire/worker/inflater.hh"
#include "protocols/openwire/worker/message.hh"

namespace trunkline::gateway::openwire {

/// The base of an OpenWire connection, whether the gateway is the broker or a client. It agrees on
/// the format, keeps the connection alive and publishes the messages that come.
class Session : public MessageSession {
protected:
    Session(Setup setup, std::size_t message_bytes_max);

    /// Once both have sent their formats.
    virtual void on_agreed() = 0;
    /// If it returns must_wait, it is given the same command again.
    virtual Step handle_command(const Command& command, Reader fields) = 0;

    // For a message: its head before the frame begins, then each property, then the outcome. Views
    // of the head do not last.
    virtual Step on_message_head(const Command& command, const MessageHead& head) = 0;
    virtual void on_frame_begun(const MessageHead& /*head*/) {}
    virtual void on_property(const wire::Property& property) = 0;
    virtual void on_properties_end() {}
    /// `counted_bytes` is the message's size as a producer's window counts it.
    virtual void on_message_end(const Command& command, std::size_t counted_bytes) = 0;

    Writer write(Type type, std::int32_t command_id = 0, bool wants_response = false) {
        return {outbox(), type, command_id, wants_response};
    }
    void write_format(std::chrono::milliseconds inactivity_max);
    bool has_written_format() const { return offered_inactivity_.has_value(); }
    void let_go() override {
        compressed_ = nullptr;
        MessageSession::let_go();
    }

private:
    enum class Stage : std::uint8_t { parsing, unpacking, inflating, finishing };

    Step take_input() final;
    Step take_event(Parser::Event& event);
    Step take_command(Reader fields);
    Step agree(Reader fields);
    void take_tail(const MessageTail& tail);
    Step begin_inflating();
    Step inflate();
    void begin_finishing();
    Step finish();
    void write_heart_beat() final;
    void write_goodbye(std::string_view reason) final;

    Parser parser_;
    std::optional<Parser::Event> event_; // Parsed, and waiting to be taken.
    std::optional<std::chrono::milliseconds> offered_inactivity_;
    bool is_agreed_ = false;

    Stage stage_ = Stage::parsing;
    std::size_t counted_bytes_ = 0;
    Inflater inflater_;
    BufferRef compressed_;
    Bytes inflated_;
    Normaliser normaliser_;
};

} // namespace trunkline::gateway::openwire
