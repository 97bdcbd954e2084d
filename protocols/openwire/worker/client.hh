#pragma once

#include "protocols/openwire/worker/advisories.hh"
#include "protocols/openwire/worker/session.hh"

namespace trunkline::gateway::openwire {

/// A JMS client, to which the gateway is a broker.
class Client final : public Session {
public:
    Client(Setup setup, std::string_view node);

private:
    static constexpr unsigned count_bits = 40;

    // What the client throws.
    static constexpr std::string_view jms_exception = "javax.jms.JMSException";
    static constexpr std::string_view destination_exception =
        "javax.jms.InvalidDestinationException";

    /// What a response repeats. Nothing, if the command wants none.
    static std::optional<std::string_view> token_of(const Command& command) {
        return command.wants_response ? std::optional(text_of(object_bytes(command.id)))
                                      : std::nullopt;
    }

    void on_agreed() override;
    Step handle_command(const Command& command, Reader fields) override;
    /// Returns why the command is refused, or nothing.
    std::string_view obey(const Command& command, Reader& fields);
    Step log_in_with(const Command& command, Reader fields);
    Step remove_durable(const Command& command, Reader fields);
    Step change_destination(const Command& command, Reader fields);
    void take_transaction(const Command& command, Reader& fields);
    std::string_view add_producer(Reader& fields);

    // In client_consumers.cc.
    Step add_consumer(const Command& command, Reader fields);
    /// The consumer's count of a message, from its broker's sequence. 0 if another connection had
    /// it.
    std::uint64_t count_of(std::int64_t broker_sequence) const;
    void write_nothing(const Consumer& consumer);
    void remove(Reader& fields);
    void take_acknowledgement(Reader& fields);
    void set_prefetch(Reader& fields);
    void pull(Reader& fields);

    Step on_message_head(const Command& command, const MessageHead& head) override;
    void on_frame_begun(const MessageHead& head) override;
    void on_property(const wire::Property& property) override;
    void on_message_end(const Command& command, std::size_t counted_bytes) override;

    void on_frame(Consumer& consumer, const wire::Frame& frame, Body body,
                  const TextScan& text) override;
    void on_lone_gap(Consumer& consumer) override;
    void on_browsed(Consumer& consumer) override;
    bool write_next() override { return advisories_.write_next(outbox()) || Session::write_next(); }
    void let_go() override {
        advisories_.stop();
        Session::let_go();
    }
    void on_confirmed(Consumer& consumer, std::string_view unconfirmed_gateways) override;
    void on_refused(Consumer& consumer, std::string_view reason) override;
    Time codec_due() const override { return std::min(MessageSession::codec_due(), pull_ends_at_); }
    void on_tick() override;

    void answer(const Command& command, std::string_view error, Proof proof = Proof::taken_here);
    void write_receipt(std::string_view token, std::string_view failure) override;
    void write_farewell(Eviction cause, std::string_view reason) override;
    // The Java client reports an error on one thread and the end on another, and only the first.
    Close how_to_close() const override {
        return has_logged_in() && eviction() ? Close::by_client : Close::half_first;
    }
    /// Without a token it goes to the connection's ExceptionListener.
    void write_exception(std::optional<std::string_view> token, std::string_view java_class,
                         std::string_view reason);

    dataplane::NodeName node_;
    FixedString<64> own_connection_;
    const std::int64_t sequence_base_; // Of its messages' broker sequences.
    Advisories advisories_{context().temporaries, *this, admission().access.tenant_id};
    Time warns_at_{};
    Command login_; // While it is being judged.
    std::pmr::string client_id_{context().memory.nodes()};
    bool awaits_client_id_ = false;
    bool has_windows_ = false; // Some producer waits to hear of its messages.
    bool wants_lone_gaps_ = false;
    Time pull_ends_at_ = never; // The first.

    // Of the message that is being read.
    FixedString<Consumer::key_bytes_max> producer_;
    bool is_persistent_ = false;
};

} // namespace trunkline::gateway::openwire
