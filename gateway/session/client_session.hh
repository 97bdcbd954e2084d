#pragma once

#include "base/memory/read_buffer.hh"
#include "dataplane/port.hh"
#include "gateway/session/outbox.hh"
#include "gateway/session/transport.hh"

namespace trunkline::gateway {

/// What became of a piece of input. One that must wait is tried again when the session is woken.
enum class Step : std::uint8_t { taken, needs_input, must_wait };

/// What the control core has decided about a connection.
struct Admission {
    dataplane::Access access;
    std::vector<std::string> keys; // If there are any, the client must give one to log in.
    bool has_given_key = false;    // Before its session began. Then that is the only one.
    std::string refusal;           // If it is set, the client is told this instead.
    Time login_by = never;
};

/// Why a flush failed, or nothing.
dataplane::Task::Reason failure_of(const dataplane::message::Flushed& flushed);

/// A client's connection, on its worker. It moves the bytes, keeps the limits, and ends in good
/// order on a fault or a drain. A protocol derives from it as a codec. In each turn the session
/// calls take_input() for as long as that gets on, and then write_next() while the outbox has room.
class ClientSession : public dataplane::ClientTask {
public:
    struct Setup {
        dataplane::Placement placement;
        tls::Handover handover;
        Admission admission;
    };

    /// A command: it ends at once, unless it has logged in by now.
    struct CrowdOut {};
    /// A command: it ends, and is told why.
    struct Expel {
        std::string reason;
    };
    /// A command: the access rules have changed. It goes back with the old rights.
    struct SetRights {
        mutable std::shared_ptr<const dataplane::Rights> rights;
        bool may_publish_less;
    };

    /// Before it starts. The socket lasts as long as this object.
    int share_socket() { return transport_.socket().share_socket(); }
    /// Any thread may ask.
    bool has_logged_in() const { return has_logged_in_.load(std::memory_order_acquire); }
    /// Once it has logged in: which of the admission's keys it gave.
    std::size_t key_given() const { return key_given_; }

protected:
    using Eviction = dataplane::Eviction;

    /// A drain goes through these in order.
    enum class Stage : std::uint8_t {
        serving,
        settling,  // Input is still taken, until has_settled().
        answering, // Input is thrown away, and owes_replies() runs out.
        flushing,  // So that what the client publishes at its next gateway cannot overtake.
    };

    /// What follows the last message.
    enum class Close : std::uint8_t {
        at_once,
        half_first, // Closing on unread input sends a reset, which can overtake that message.
        by_client,
    };

    ClientSession(Setup setup, std::size_t input_bytes);

    /// Does a bounded amount of work. There is room for a reply.
    virtual Step take_input() = 0;

    /// Writes one message, or gets on with one. False if there is none. There is room for a frame.
    virtual bool write_next() = 0;

    /// The last message, if there is one. The cause is eviction() if that is set, and a drain if
    /// there is a `flushed`.
    virtual void write_last(std::string_view reason,
                            const dataplane::message::Flushed* flushed) = 0;
    virtual Close how_to_close() const = 0;

    virtual bool has_settled() = 0;
    virtual bool owes_replies() const = 0;

    /// True if it keeps frames that it has taken from the subscriber and not yet written.
    virtual bool holds_frames() const { return false; }

    /// How many frames the client can work through without a sign of it.
    virtual std::uint64_t hidden_frames() const { return 0; }
    /// The codec's own buffers, beyond a page. shrink() is for when the client has fallen idle.
    virtual std::size_t grown_bytes() const { return 0; }
    virtual bool can_shrink() const { return grown_bytes() > 0; }
    virtual void shrink() {}
    /// What the codec keeps however idle the client is.
    virtual std::size_t fixed_bytes() const { return 0; }
    virtual void begin_turn() {}
    virtual void end_turn() {}
    /// An idle client gets no ticks, so the codec says when it needs the next.
    virtual Time codec_due() const { return never; }
    virtual void on_tick() {}

    /// Gives back the worker's memory. It may be called more than once.
    virtual void let_go() {}

    /// A codec that remembers a name as allowed must ask again.
    virtual void on_new_rights() = 0;

    /// A codec that overrides it calls it too.
    void on_command(const std::any& command) override;

    ReadBuffer& input() { return input_; }
    Outbox& outbox() { return outbox_; }
    Transport& transport() { return transport_; }
    dataplane::Publisher& publisher() { return publisher_; }
    dataplane::Subscriber& subscriber() { return subscriber_; }
    const dataplane::Subscriber& subscriber() const { return subscriber_; }
    dataplane::Transactions& transactions() { return transactions_; }
    const Admission& admission() const { return admission_; }

    /// Reads and writes go to another stream, and the transport only stays open.
    void use_stream(ByteStream& stream) { stream_ = &stream; }
    std::size_t read(MutableBytes into) {
        const std::size_t count = stream_->read(into);
        note_read(count);
        return count;
    }

    /// For a codec that reads the transport itself. 0 says that there was nothing.
    void note_read(std::size_t bytes) {
        is_dry_ = bytes == 0;
        moved_bytes_ += bytes;
        spend(bytes);
    }

    /// Counts work against this turn.
    void spend(std::size_t bytes) { budget_ -= std::min(bytes, budget_); }
    bool has_budget() const { return budget_ > 0; }

    bool is_serving() const { return is_open() && !closes_at_; }
    bool is_dry() const { return is_dry_; }
    bool is_held() const { return is_held_; }

    Stage stage() const { return stage_; }
    Time written_at() const { return written_at_; }

    /// False, after evicting the client, if it may not come in.
    bool log_in(std::string_view key);

    /// False if the control core is behind; the session will run again.
    bool may_ask_control();

    // A control record passes between a client and the control core. It is charged to the tenant as
    // telemetry, so that a flood of frames leaves room for it. The first two give null without
    // room.
    BufferRef allocate_control_record(std::size_t bytes);
    BufferRef charge_control_record(BufferRef from_control);
    void tell_control(BufferRef record);

    /// Takes no more input, and goes on as a drain does from there.
    void end_input();

    /// Both end the session, once the client has been sent what is in the outbox.
    Step evict(Eviction cause, std::string_view reason);
    Step part(std::string_view reason, const dataplane::message::Flushed* flushed = nullptr);

private:
    void start() final { transport_.socket().start(*this); }
    std::optional<Time> tick_due() const final;
    void serve() final;
    void tick() final;
    void drain() final;
    void stop() final;
    bool is_released() const final { return transport_.socket().is_released(); }

    void read_input();
    bool discard_input();
    void write_output();
    void count_memory();
    void rest();
    bool has_stalled(bool has_frames);
    void advance_drain();
    void linger();
    bool may_close() const;
    void withdraw();

    Admission admission_;
    Transport transport_;
    ByteStream* stream_ = &transport_;
    dataplane::Publisher publisher_ = make_publisher();
    dataplane::Subscriber subscriber_ = make_subscriber(admission_.access);
    dataplane::Transactions transactions_ =
        make_transactions(subscriber_, admission_.access.tenant_id);
    ReadBuffer input_;
    Outbox outbox_;
    dataplane::Footprint footprint_{context().memory, transport_.socket(),
                                    dataplane::Footprint::Rank::client};
    Time rests_at_ = never; // When to see whether it can give memory back.

    std::size_t budget_ = 0;
    std::size_t moved_bytes_ = 0; // In this turn.
    bool is_dry_ = false;         // The last read found nothing.
    bool is_held_ = false;        // There is input that must wait.
    Time written_at_{};
    std::size_t kernel_backlog_ = 0;
    Time probed_at_{};
    std::atomic<bool> has_logged_in_ = false;
    std::size_t key_given_ = 0;

    Stage stage_ = Stage::serving;
    Reason parting_reason_;
    std::optional<Time> closes_at_;
    bool has_sent_all_ = false;
};

} // namespace trunkline::gateway
