#pragma once

#include "nic/reliable/connection.hh"
#include "tests/unit/reliable/keys.hh"

#include <functional>
#include <map>
#include <memory>
#include <random>

namespace trunkline::sim {

using namespace std::chrono_literals;

/// A path between two sites. Each direction is a drop-tail bottleneck and then a delay.
struct Cable {
    Duration rtt = 10ms;
    double bits_per_s = 100e6;
    Duration queue_max = 50ms;
    double loss = 0;
    double packets_per_burst = 1;       // How many are lost together, on average.
    std::size_t window_bytes = 4 * mib; // Of each stream.
    bool is_dark = false;
    bool drops_lanes = false; // Only control connections get through.

    struct Direction {
        Time busy_until{};
        Time last_arrival{};
        bool is_in_burst = false;
        std::uint64_t lane_bytes = 0;
        std::uint64_t control_bytes = 0;
    };
    std::array<Direction, 2> directions{};
};

class Stream;

/// The fake clock, and all that is due on it. Whatever is random comes from its seed.
class Network {
public:
    explicit Network(std::uint64_t seed) : random_(seed) {}

    Time now() const { return now_; }
    std::mt19937_64& random() { return random_; }
    bool chance(double probability);

    void at(Time time, std::function<void()> event);
    void run_until(Time end);

private:
    friend class Stream;

    void carry(Cable& cable, unsigned side, bool is_lane, std::uint64_t to, Bytes datagram);
    bool loses(const Cable& cable, Cable::Direction& direction);

    std::mt19937_64 random_;
    Time now_ = Time{} + 1h;
    std::multimap<Time, std::function<void()>> events_;
    std::map<std::uint64_t, Stream*> streams_;
    std::uint64_t last_stream_id_ = 0;
};

/// One end of the production reliable stream, on a cable. It stands in for TCP too.
class Stream final : public nic::Stream {
public:
    using Pair = std::array<std::unique_ptr<Stream>, 2>;

    /// The dialler's end is first.
    static Pair connect(Network& network, Cable& cable, bool is_lane);
    ~Stream() override;

    /// Runs its timers and sends what is due. Returns when it next needs to.
    Time drive();

    /// Called when a packet has come.
    std::function<void()> on_packet;

    void start(nic::Waker& waker) override { waker_ = &waker; }
    void deliver_to(nic::StreamSink& sink) override { connection_.deliver_to(sink); }
    Packets packets() const override;
    double follow_rate() override { return connection_.bytes_per_s(); }
    void close() override;
    bool is_released() const override { return true; }

    std::size_t read(MutableBytes into) override { return connection_.read(into); }
    std::size_t writable() const override { return connection_.writable(); }
    void write(Bytes bytes) override { connection_.write(bytes); }
    void lend(Bytes bytes, const BufferRef& owner) override { connection_.lend(bytes, owner); }
    void flush() override {}
    std::string_view end_reason() const override { return connection_.end_reason(); }

private:
    friend class Network;

    Stream(Network& network, Cable& cable, bool is_lane, std::uint64_t first_id, unsigned side);
    void receive(Bytes datagram);

    Network& network_;
    Cable& cable_;
    bool is_lane_;
    std::uint64_t first_id_;
    unsigned side_;
    nic::Waker* waker_ = nullptr;
    nic::reliable::NonceWatch nonces_;
    nic::reliable::Counters counters_;
    nic::reliable::Connection connection_;
};

} // namespace trunkline::sim
