#pragma once

#include "nic/reliable/connection.hh"
#include "tests/unit/reliable/keys.hh"

#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <random>
#include <vector>

namespace trunkline::nic::reliable {

using namespace std::chrono_literals;

inline constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

struct Datagram {
    Endpoint from;
    Endpoint to;
    std::vector<std::byte> bytes;
};

/// One direction of the network: a drop-tail bottleneck, then a wire that misbehaves.
struct Link {
    Duration delay = 5ms;
    double bits_per_s = 100e6; // Of IP packets.
    Duration queue_max = 20ms;
    std::size_t datagram_bytes_max = 9000;
    double loss = 0;
    double duplication = 0;
    double reordering = 0; // The share of packets that are held back, by up to `held_max`.
    Duration held_max{};
    /// Sees each datagram first, and may change it. Returning false drops it.
    std::function<bool(Datagram&)> filter;

    /// As tc's tbf: after a lull, this much passes at once.
    std::size_t burst_bytes = 0;
    /// Told how long each packet that is not dropped waits in the queue.
    std::function<void(Duration)> on_queued;

    Time busy_until;

    /// When a UDP payload that comes now has passed the bottleneck, unless the queue is full.
    std::optional<Time> enqueue(Time now, std::size_t bytes);
};

/// A connection, its driver, and an application that sends a known stream and checks the peer's.
struct Host {
    Host(const Settings& settings, Endpoint own_address, Link& uplink);

    /// A packet under the key that it is using.
    std::vector<std::byte> seal(PacketType type, std::uint64_t number, Bytes body,
                                std::uint64_t offset = 0) const;
    /// The body of a packet that it has just sent.
    std::vector<std::byte> open(Bytes datagram) const;

    Counters counters;
    Connection connection;
    Keying keying;
    Endpoint address;
    Link& link;
    std::uint64_t local_id;
    std::uint64_t remote_id;

    std::uint64_t bytes_to_write = 0;
    std::uint64_t bytes_written = 0;
    std::uint64_t bytes_read = 0;
    bool is_reading = true;
    bool has_read_wrong_bytes = false;
    bool has_repeated_a_nonce = false;
    NonceWatch nonces;
    std::uint64_t allocations = 0; // Made inside the connection.

    std::function<void(const Datagram&)> on_handled;

    Time paused_until;
    Duration turn = 20us; // Between polls at least, so that packets come in bursts.
    Duration timer_lateness{};
    std::size_t ring_packets = 1024;
    std::deque<Datagram> ring;
    Time next_turn_at;
};

struct Lane {
    Host& dialler;
    Host& listener;

    /// Whether each end has read all that the other is to write.
    bool is_done() const {
        return listener.bytes_read == dialler.bytes_to_write &&
               dialler.bytes_read == listener.bytes_to_write;
    }
};

/// Lanes over one shared pair of links, on a fake clock. The seed is TRUNKLINE_TEST_SEED, or 1.
class Network {
public:
    Network();
    ~Network();

    Link forth; // From the diallers.
    Link back;

    Time now() const { return now_; }
    std::mt19937_64& random() { return random_; }

    /// Sets both links.
    void shape(const Link& link) { forth = back = link; }

    /// Takes the sizes and the life of a key from `settings`, and fills in the rest.
    Lane add_lane(Settings settings = {});

    /// Returns whether the condition came true in time.
    bool run_until(const std::function<bool()>& condition, Duration limit);
    void run_for(Duration duration);

    /// Runs, and returns the rate at which the host's application read.
    double measure_bits_per_s(const Host& host, Duration duration);

    /// Puts a datagram into the ring of the host that it is addressed to, if there is one.
    void deliver(Datagram datagram);

private:
    Time next_turn_of(const Host& host) const;
    void take_turn(Host& host);
    void transmit(Link& link, Datagram datagram);
    bool chance(double probability);

    std::uint64_t seed_;
    std::mt19937_64 random_;
    Time now_ = Time{} + 1h;
    std::deque<Host> hosts_;
    std::multimap<Time, Datagram> on_wire_;
};

std::uint64_t drops_of(const Host& host);

/// Prints a figure that docs/reliable-stream.md quotes.
void report(std::string_view what, double value);

} // namespace trunkline::nic::reliable
