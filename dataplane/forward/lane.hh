#pragma once

#include "dataplane/forward/bundle_reader.hh"
#include "dataplane/forward/compressor.hh"
#include "dataplane/runtime/task.hh"
#include "routing/link_metrics.hh"

#include <list>

namespace trunkline::dataplane {

/// Carries bundles to and from a neighbour. Its silence counts only while an answer is due, so a
/// lane that carries nothing sends nothing.
class Lane final : public Task {
public:
    /// `session` is TLS on `stream`, and has shaken hands. It is null if the stream seals by
    /// itself. Either both ends have a compressor, or neither has.
    Lane(Pipeline& pipeline, TaskId id, std::unique_ptr<nic::Stream> stream,
         std::unique_ptr<ByteStream> session, std::unique_ptr<Compressor> compressor);

    void on_transmit(unsigned from, message::Transmit&& transmit);

    void send_control_record(BufferRef control_record) override;

    /// Sends an echo ahead of the queued data. The reply becomes a notice.
    void echo(EchoRequest request);

    /// Any thread may ask.
    routing::LaneTotals totals() const;

    /// True if an answer is long overdue, though it is not yet due to be closed.
    bool is_wedged(Time now) const { return now > Time(Duration(counters_.overdue_at.get())); }

private:
    struct Queued {
        std::optional<unsigned> from; // The worker that counts it against its prefetch.
        wire::Bundle bundle;
        Time queued_at;
        unsigned passes_left = 0; // How often telemetry may yet go ahead of it.
        bool is_telemetry = false;
    };
    struct alignas(cache_line_bytes) Counters {
        Counter bytes_sent;
        Counter bytes_received;
        Counter payload_sent;
        Counter payload_received;
        Counter packets_sent;
        Counter packets_lost;
        Counter bundles_sent;
        Counter waited_ns;
        Counter backlog;
        Counter flow_bundles;
        Counter bulk_sent;
        Counter overdue_at;
    };

    void start() override;
    void serve() override;
    void tick() override;
    void stop() override;
    bool is_released() const override { return stream_->is_released(); }

    std::size_t receive();

    void set_asked_at(Time time);
    void on_bundle(wire::Bundle bundle);
    bool expand(wire::Bundle& bundle);
    void send_echo(wire::BundleKind kind, std::uint8_t flags, std::uint64_t stamp);
    void queue_urgently(wire::Bundle bundle);
    void note_backlog();

    std::size_t transmit();
    bool take_next();
    void take_queued(Time held_until);
    void compress_leaving();
    void make_room();
    bool is_worth_lending(const Slice& payload) const;

    std::unique_ptr<nic::Stream> stream_;
    std::unique_ptr<ByteStream> session_;
    ByteStream& top_;
    std::unique_ptr<Compressor> compressor_;
    Footprint footprint_{context().memory, *stream_, Footprint::Rank::lane};
    Counters counters_;

    BundleReader reader_{context().memory, context().counters.bundle_drops};
    bool is_up_ = false;
    Time asked_at_ = never;
    Time answer_owed_since_ = never;
    Duration patience_{};

    std::pmr::list<wire::Bundle> urgent_;
    std::pmr::list<Queued> send_queue_; // At most `prefetch_bundles` from each worker.
    std::size_t control_records_queued_ = 0;
    wire::Bundle leaving_;
    std::array<Bytes, 2> unwritten_{};
    std::optional<unsigned> leaving_from_; // Until that worker has been told that there is room.
    std::size_t waiting_bytes_max_ = SIZE_MAX;
    bool has_written_ = false; // Since the last tick.
    Time own_hold_until_{};
    Time peer_hold_until_{};
};

} // namespace trunkline::dataplane
