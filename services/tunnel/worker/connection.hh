#pragma once

#include "nic/uring/polled_socket.hh"
#include "services/tunnel/worker/backlog.hh"
#include "services/tunnel/worker/demux.hh"

namespace trunkline::gateway::tunnel {

/// The bytes of one tunnel's connections on one worker.
struct alignas(cache_line_bytes) Tally {
    Counter sent; // To the other end.
    Counter received;
};

/// Of the route to a gateway. The control core keeps it current.
using RoundTrip = std::atomic<Duration>;

/// One end of a tunnelled connection: it moves bytes between a socket and frames, as its Circuit
/// allows.
class Connection final : public dataplane::ClientTask {
public:
    struct Terms {
        End end;
        Address peer;
        std::int32_t key_hash; // Its shard must be one of the demux's worker's.
        Circuit::Limits limits;
        Duration client_timeout;
        std::shared_ptr<Tally> tally;
        std::shared_ptr<const RoundTrip> round_trip;
    };

    Connection(const dataplane::Placement& placement, Descriptor socket, Demux& demux,
               const Terms& terms);

    /// `buffer` holds the segment's data.
    void on_segment(const Segment& segment, const BufferRef& buffer);
    void on_gap(const dataplane::NodeName& origin);

    /// For the control core, once the task has retired.
    Ending ending() const { return circuit_.ending().value_or(Ending::limit); }

private:
    /// An Ending resets it.
    void on_command(const std::any& command) override;

    void start() override;
    void serve() override;
    void tick() override;
    void stop() override;
    bool is_released() const override { return socket_.is_released(); }

    Path find_path() const;
    void follow_delivery();
    std::size_t write(std::span<const iovec> parts);
    void write_backlog();
    std::size_t check_socket();
    void publish(std::size_t data_bytes);

    Demux& demux_;
    const Address peer_;
    const std::string topic_;
    const wire::FrameFields fields_;
    const std::shared_ptr<Tally> tally_;
    const std::shared_ptr<const RoundTrip> round_trip_;
    const Duration client_timeout_;
    nic::uring::PolledSocket socket_;
    dataplane::Publisher publisher_;
    Circuit circuit_;
    Backlog backlog_;
    bool is_delivering_ = false; // The kernel may hold some of what was written.
    Time next_delivery_check_{};
};

} // namespace trunkline::gateway::tunnel
