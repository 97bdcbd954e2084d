#pragma once

#include "base/memory/read_buffer.hh"
#include "dataplane/access.hh"
#include "dataplane/runtime/pipeline.hh"
#include "gateway/session/transport.hh"
#include "protocols/native/worker/frame_validator.hh"
#include "protocols/native/worker/leave_taking.hh"
#include "protocols/native/worker/record_writer.hh"
#include "protocols/native/worker/ring_stream.hh"

namespace trunkline::edge::native {

/// A client that speaks wire/client_protocol.hh, after its hello has been answered.
class ClientConnection final : public dataplane::Task {
public:
    ClientConnection(dataplane::Pipeline& pipeline, dataplane::TaskId id, nic::uring::IoUring& ring,
                     Handover handover, std::optional<wire::RingFile> rings,
                     const dataplane::Access& access);

    void send_control_record(BufferRef control_record) override;
    void dismiss() override;

private:
    bool was_evicted() const { return eviction().has_value(); }

    void start() override;
    void serve() override;
    void tick() override;
    void stop() override;
    bool is_released() const override { return transport_.socket().is_released(); }

    void read_records();
    std::size_t read(MutableBytes into);
    std::size_t readable() const { return rings_ ? rings_->readable() : transport_.readable(); }
    std::size_t fill_input();
    Step take_record();
    Step take_frame(const wire::RecordHeader& header, Bytes available);
    Step take_request(const wire::RecordHeader& header, Bytes body);
    Step take_control_record(const wire::RecordHeader& header);
    void begin_gathering(Buffer* first, std::size_t filled_bytes);
    Step gather();
    Step refuse(std::string_view reason,
                dataplane::Eviction cause = dataplane::Eviction::malformed);
    void evict(dataplane::Eviction cause, std::string_view reason);

    void write_records();
    bool begin_record();
    void collect_flush_result();

    Transport transport_;
    std::optional<RingStream> rings_;
    ByteStream& io_; // One of the two.
    FrameValidator validator_;
    dataplane::Publisher publisher_;
    dataplane::Subscriber subscriber_;
    LeaveTaking leave_{publisher_, subscriber_};

    ReadBuffer input_;
    std::size_t read_budget_ = 0;
    bool expects_long_frames_ = false;
    bool is_gathering_ = false;
    Buffer* gathering_ = nullptr;    // The part of a large frame being filled.
    std::size_t gathered_bytes_ = 0; // In that part.
    Time last_gathered_{};
    BufferRef gathered_control_record_; // If that is no frame, but a record for the control core.
    std::uint32_t flush_id_ = 0;

    RecordWriter writer_;
    std::optional<Reply> reply_;
    std::pmr::list<BufferRef> control_records_; // Whole records from the control core.
    std::size_t control_record_bytes_ = 0;

    Reason eviction_reason_;
    Time linger_until_{};
};

} // namespace trunkline::edge::native
