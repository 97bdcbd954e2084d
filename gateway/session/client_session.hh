#pragma once

#include "base/memory/read_buffer.hh"
#include "gateway/session/outbox.hh"
#include "gateway/session/transport.hh"
#include "protocols/messaging/worker/consumers.hh"
#include "protocols/messaging/worker/frame_builder.hh"
#include "protocols/messaging/worker/heartbeat.hh"
#include "protocols/messaging/worker/receipts.hh"
#include "protocols/websocket/worker/reader.hh"

#include <atomic>

namespace trunkline::edge {

/// What the control core has decided about a connection.
struct Admission {
    dataplane::Access access;
    bool is_websocket = false;
    std::optional<std::string> key; // The client must give it to log in.
    std::string refusal;            // If it is set, the client is told this instead.
    Time login_by = never;
};

/// A connection in another product's protocol. This class moves the bytes, keeps the limits and
/// ends it in good order. A protocol derives from it and only translates: from input() to frame(),
/// and from consumers() to outbox().
class ClientSession : public dataplane::Task, protected Consumers::Listener {
public:
    struct Seat {
        dataplane::Pipeline& pipeline;
        dataplane::TaskId id;
        nic::uring::IoUring& ring;
        Handover handover;
        Admission admission;
    };

    /// Any thread may ask.
    bool has_logged_in() const { return has_logged_in_.load(std::memory_order_relaxed); }
    /// Ends it at once, unless it has logged in by now.
    void crowd_out();
    void dismiss() final;

protected:
    using Eviction = dataplane::Eviction;
    using Proof = Receipts::Proof;

    ClientSession(Seat seat, std::size_t input_bytes);

    /// Does one bounded step. There is room for a reply.
    virtual Step take_input() = 0;
    virtual void write_receipt(std::string_view /*token*/, std::string_view /*failure*/) {}
    virtual void write_heart_beat() {}
    /// Writes a message that is neither a frame nor a receipt. False if it has none.
    virtual bool compose_own() { return false; }
    /// The last message. It may be too early in the session for an ordinary one.
    virtual void write_farewell(Eviction /*cause*/, std::string_view /*reason*/) {}
    /// The last message when the gateway stops, through no fault of the client's.
    virtual void write_goodbye(std::string_view /*reason*/) {}
    /// True while the control core has requests of the client's.
    virtual bool owes_replies() const { return false; }
    /// If so, the client is left a while to close first.
    virtual bool may_miss_farewell() const { return false; }
    virtual void on_tick() {}
    /// Gives back the worker's memory. It may be called twice.
    virtual void let_go() {}

    ReadBuffer& input() { return input_; }
    Outbox& outbox() { return outbox_; }
    FrameBuilder& builder() { return builder_; }
    Consumers& consumers() { return consumers_; }
    Heartbeat& heartbeat() { return heartbeat_; }
    const Admission& admission() const { return admission_; }
    /// Unique in the mesh, for ids.
    std::string_view name() const { return name_.view(); }
    std::uint64_t wall_clock_now_ms() const { return wall_clock_ms_; }
    bool is_serving() const { return is_open() && !closes_at_; }

    /// Reads more into input(), or straight into frame(). On a WebSocket, messages run together.
    Step fill_input();
    Step fill_frame(std::size_t& bytes_due);
    /// For a protocol that goes by WebSocket messages. Nothing, if there is no more for now.
    websocket::Piece* next_piece();
    void drop_piece() { piece_.reset(); }
    /// Counts work against this turn.
    void spend(std::size_t bytes) { budget_ -= std::min(bytes, budget_); }

    /// False, after evicting the client, if it may not come in.
    bool log_in(std::string_view key);
    /// False if the control core is behind; the task will run again.
    bool may_ask_control();
    /// As a control record. False if it must be tried again.
    bool tell_control(Bytes message);

    /// At once if it can be, and otherwise in turn. It takes owes_too_much() to be false.
    void acknowledge(std::string_view token, Proof proof = Proof::taken_here);
    bool owes_too_much() const { return receipts_.is_full(); }
    bool owes_nothing() const { return receipts_.empty(); }

    /// Both end the session, once the client has been sent what is in the outbox.
    Step evict(Eviction cause, std::string_view reason);
    Step part(std::string_view reason, websocket::Status status = websocket::Status::normal);

private:
    void on_frame(Consumer&, const wire::Frame&, Body, const TextScan&) override {}
    void on_confirmed(Consumer&, std::string_view) override {}
    void on_refused(Consumer&, std::string_view) override {}

    void start() final;
    void serve() final;
    void tick() final;
    void stop() final;
    bool is_released() const final { return transport_.socket().is_released(); }

    void read_input();
    std::size_t read(MutableBytes into);
    void answer_control(const websocket::Piece& piece);
    void write_output();
    bool compose();
    void take_leave();
    bool has_settled();
    void linger();
    void withdraw();

    Admission admission_;
    Transport transport_;
    dataplane::Publisher publisher_;
    dataplane::Subscriber subscriber_;
    ReadBuffer input_;
    Outbox outbox_;
    FrameBuilder builder_;
    Consumers consumers_;
    Receipts receipts_;
    Heartbeat heartbeat_;
    FixedString<48> name_;

    std::optional<websocket::Reader> websocket_;
    std::optional<websocket::Piece> piece_;

    std::size_t budget_ = 0;
    bool is_dry_ = false;  // The last read found nothing.
    bool is_held_ = false; // There is input that must wait.
    std::uint64_t wall_clock_ms_ = 0;
    std::atomic<bool> has_logged_in_ = false;

    enum class Leaving : std::uint8_t { no, settling, answering, flushing } leaving_ = Leaving::no;
    std::uint64_t unacknowledged_ = 0;
    Time settle_by_{};

    Reason parting_reason_;
    std::optional<Time> closes_at_;
    bool has_ended_sending_ = false;
};

} // namespace trunkline::edge
