#pragma once

#include "ctrl/host.hh"
#include "gateway/admin/status.hh"
#include "services/tunnel/fields.hh"
#include "services/tunnel/worker/connection.hh"

namespace trunkline::ctrl::tunnel {

using edge::tunnel::Address;
using edge::tunnel::Ending;

// The calls from a tunnel's near gateway to its far one. Both carry the tunnel's id and target.
inline constexpr const char* check_action = "tunnel.check";
inline constexpr const char* open_action = "tunnel.open"; // It and its answer add an Address.

Fields fields_of(const Address& address);
Address address_in(const Fields& fields);

/// What one end of a tunnel carries.
struct Usage {
    explicit Usage(unsigned workers) : by_worker(workers) {}

    std::uint64_t total(Counter edge::tunnel::Tally::* direction) const;

    /// Fills in the figures.
    Status::Tunnel status_of(Status::Tunnel tunnel) const;

    std::vector<edge::tunnel::Tally> by_worker;
    unsigned connections = 0;
    bool is_removed = false;
};

/// Seats the connections of all tunnels, near and far, on the workers. It is on the control core.
class ConnectionTable {
public:
    /// For new connections.
    struct Tuning {
        std::size_t window_bytes;
        std::size_t segment_bytes = edge::tunnel::segment_bytes_max;
        std::size_t socket_buffer_bytes = 0; // 0 leaves them to the kernel.
    };

    using TimeRoute = std::function<Duration(wire::RunId)>;

    ConnectionTable(const Host& host, TimeRoute time_route);

    Tuning& tuning() { return tuning_; }
    std::int32_t next_key_hash() { return static_cast<std::int32_t>(keys_given_++ % INT32_MAX); }

    /// Has the workers subscribe, if they have not. A gateway without tunnels never does.
    void start_demuxes();

    /// Finds a place for a connection with that shard key, or else counts it as over the limit.
    /// `done` runs once frames can reach the place. It is held until connect() or release().
    void reserve(const std::shared_ptr<Usage>& usage, std::int32_t key_hash,
                 std::function<void(std::optional<Address>)> done);
    void connect(const Address& own, edge::tunnel::End end, Descriptor socket, const Address& peer);
    void release(const Address& own, Ending ending);

    /// Resets a tunnel's connections, and those that are still being opened.
    void remove(Usage& usage);

    /// From now on, reserve() finds no place.
    void begin_draining() { is_draining_ = true; }
    /// Why it found none.
    std::string refusal() const;
    std::size_t connections() const { return slots_.size(); }
    void reset_all();

    /// Lets the connections' windows follow their routes.
    void refresh_round_trips();

    Status::Counts endings() const;

private:
    struct Slot {
        std::shared_ptr<Usage> usage;
        std::int32_t key_hash;
        std::shared_ptr<edge::tunnel::Connection> connection;
    };
    struct Waiter {
        Address address;
        Time deadline;
        std::function<void(std::optional<Address>)> done;
    };

    void serve_waiters();
    void reset(const Slot& slot, Ending why);

    const Host& host_;
    TimeRoute time_route_;
    Tuning tuning_;
    std::map<wire::RunId, std::shared_ptr<edge::tunnel::RoundTrip>> round_trips_;
    std::vector<std::shared_ptr<edge::tunnel::Demux>> demuxes_;
    std::map<dataplane::TaskId, Slot> slots_;
    std::vector<unsigned> slots_by_worker_;
    std::vector<Waiter> waiters_; // For their demuxes' subscriptions.
    Timer next_look_;
    std::uint64_t keys_given_ = 0;
    CounterSet<Ending> endings_;
    bool is_draining_ = false;
};

} // namespace trunkline::ctrl::tunnel
