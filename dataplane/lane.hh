#pragma once

#include "dataplane/task.hh"
#include "tls/session.hh"

#include <list>

namespace trunkline::dataplane {

/// Carries bundles to and from a neighbour, over TLS on either kind of stream.
class Lane final : public Task {
public:
    struct alignas(cache_line_bytes) Counters {
        Counter bytes_sent;
        Counter bytes_received;
    };

    /// `session` has shaken hands, and has been moved to `stream`.
    Lane(Pipeline& pipeline, TaskId id, std::unique_ptr<nic::Stream> stream,
         std::unique_ptr<tls::Session> session);

    void on_transmit(unsigned from, message::Transmit&& transmit);

    const Counters& counters() const { return counters_; }

private:
    struct Queued {
        unsigned from;
        wire::Bundle bundle;
    };

    void start() override;
    void serve() override;
    void tick() override;
    void stop() override;
    bool is_released() const override { return stream_->is_released(); }

    void receive();
    bool begin_bundle();
    void end_part();
    void transmit();
    bool take_next();

    std::unique_ptr<nic::Stream> stream_;
    std::unique_ptr<tls::Session> session_;
    Counters counters_;
    std::uint64_t key_updates_ = 0;

    enum class Part : std::uint8_t { prefix, header, payload, skipped } reading_ = Part::prefix;
    wire::BundlePrefix prefix_{};
    wire::Bundle arriving_;
    MutableBytes unfilled_;
    std::size_t skip_bytes_ = 0;
    bool is_up_ = false;
    Time last_heard_{};

    std::pmr::list<wire::Bundle> urgent_;
    std::pmr::list<Queued> ring_; // Outlets bounds it: `prefetch_bundles` for each worker.
    wire::Bundle leaving_;
    std::array<Bytes, 2> unwritten_{};
    Time last_written_{};
};

} // namespace trunkline::dataplane
