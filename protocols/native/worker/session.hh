#pragma once

#include "gateway/session/client_session.hh"
#include "protocols/native/worker/frame_validator.hh"
#include "protocols/native/worker/ring_stream.hh"

namespace trunkline::gateway::native {

/// The codec for wire/client_protocol.hh, after the client's hello has been answered. Its messages
/// are frames already, so they go straight into their batches, and out of them many at a time.
class Session final : public ClientSession {
public:
    Session(Setup setup, std::optional<wire::RingFile> rings);

private:
    void begin_turn() override;
    void end_turn() override;
    Time codec_due() const override;
    void on_tick() override;
    // The rings count in full, since the client can fill them at any moment.
    std::size_t fixed_bytes() const override { return rings_ ? rings_->capacity() : 0; }
    bool can_shrink() const override { return rings_ && rings_->has_grown(); }
    void shrink() override;
    void let_go() override;
    void on_new_rights() override { validator_.forget_topic(); }

    Step take_input() override;
    Step fill_input();
    Step take_record();
    Step take_frame(const wire::RecordHeader& header, Bytes available);
    Step take_request(const wire::RecordHeader& header, Bytes body);
    Step take_transaction_step(const wire::RecordHeader& header);
    Step take_settlement(const wire::RecordHeader& header, Bytes body);
    Step take_control_record(const wire::RecordHeader& header);
    void begin_gathering(Buffer* first, std::size_t filled_bytes);
    Step gather();

    bool write_next() override;
    void write_delivery(const dataplane::Delivery& delivery);
    void write_record(wire::RecordKind kind, std::uint32_t id, std::string_view text = {},
                      Bytes prefix = {}, std::uint8_t flags = 0);
    void send_control_record(BufferRef record) override;

    bool is_busy();
    bool has_settled() override;
    bool owes_replies() const override;
    void write_last(std::string_view reason, const dataplane::message::Flushed* flushed) override;

    // The library reads only during calls, so it is not waited for. It finds the last records
    // later.
    Close how_to_close() const override { return Close::at_once; }

    std::optional<RingStream> rings_;
    FrameValidator validator_{admission().access};
    bool expects_long_frames_ = false;
    dataplane::TemporaryGate gate_{context().temporaries, *this};
    dataplane::Transaction* transaction_ = nullptr;
    BufferRef for_transaction_;   // A frame that it has yet to take.
    std::uint32_t commit_id_ = 0; // Of the request that is being committed.
    std::uint32_t flush_id_ = 0;  // Of the request that is being flushed.

    bool is_gathering_ = false;
    Buffer* gathering_ = nullptr;    // The part of a large frame being filled.
    std::size_t gathered_bytes_ = 0; // In that part.
    Time last_gathered_{};
    BufferRef gathered_record_; // If that is no frame, but a record for the control core.

    std::pmr::list<BufferRef> from_control_{context().memory.nodes()}; // Whole records.
    std::size_t from_control_bytes_ = 0;

    std::uint32_t frames_ = 0; // That it has taken.
    std::uint32_t frames_at_turn_ = 0;
    bool has_asked_to_leave_ = false;
    Time quiet_at_{};
};

} // namespace trunkline::gateway::native
