#pragma once

#include "gateway/host.hh"
#include "services/tunnel/fields.hh"
#include "services/tunnel/worker/connection.hh"

namespace trunkline::gateway::tunnel {

// The calls from a tunnel's near gateway to its far one. Both carry the tunnel's id and target.
inline constexpr const char* check_action = "tunnel.check";
inline constexpr const char* open_action = "tunnel.open"; // It and its answer add an Address.

Fields fields_of(const Address& address);
Address address_in(const Fields& fields);

struct TunnelStatus {
    std::string id;
    std::string listen; // Empty at the end that dials.
    std::string peer;
    std::string target;
    std::string_view state;
    bool is_configured;
    unsigned connections;
    std::uint64_t bytes_sent; // To the peer.
    std::uint64_t bytes_received;
    std::string last_error;
};

/// The connections and bytes of one end of a tunnel.
struct Usage {
    explicit Usage(unsigned workers) : by_worker(workers) {}

    std::uint64_t total(Counter Tally::* direction) const;

    /// Fills in the figures.
    TunnelStatus status_of(TunnelStatus tunnel) const;

    std::vector<Tally> by_worker;
    unsigned connections = 0;
    bool is_removed = false;
};

/// Assigns the connections of all tunnels, near and far, to the workers. It is on the control core.
class ConnectionTable {
public:
    /// For new connections.
    struct Tuning {
        std::size_t window_bytes;
        std::size_t segment_bytes = segment_bytes_max;
        std::size_t socket_buffer_bytes = 0; // 0 leaves them to the kernel.
    };

    explicit ConnectionTable(const Host& host);

    Tuning& tuning() { return tuning_; }
    std::int32_t next_key_hash() { return static_cast<std::int32_t>(keys_given_++ % INT32_MAX); }

    /// Has the workers subscribe, if they have not. A gateway without tunnels never does.
    void start_demuxes();

    /// Finds a slot for a connection with that shard key, or else counts it as over the limit.
    /// `done` runs once frames can reach the slot. It is held until connect() or release().
    void reserve(const std::shared_ptr<Usage>& usage, std::int32_t key_hash,
                 std::function<void(std::optional<Address>)> done);
    void connect(const Address& own, End end, Descriptor socket, const Address& peer);
    void release(const Address& own, Ending ending);

    /// Resets a tunnel's connections, and those that are still being opened.
    void remove(Usage& usage);

    /// From now on, reserve() finds no slot.
    void begin_draining() { is_draining_ = true; }
    /// Why reserve() found none.
    std::string refusal() const;
    std::size_t connections() const { return slots_.size(); }
    void reset_all();

    /// Lets the connections' windows follow their routes.
    void refresh_round_trips();

    /// Any thread may read it.
    const CounterSet<Ending>& endings() const { return endings_; }

private:
    struct Slot {
        std::shared_ptr<Usage> usage;
        std::int32_t key_hash;
        std::shared_ptr<Connection> connection;
    };
    struct Waiter {
        Address address;
        Time deadline;
        std::function<void(std::optional<Address>)> done;
    };

    void serve_waiters();
    void reset(const Slot& slot, Ending why);

    const Host& host_;

    Tuning tuning_;
    std::map<wire::RunId, std::shared_ptr<RoundTrip>> round_trips_;
    std::vector<std::shared_ptr<Demux>> demuxes_;
    std::map<dataplane::TaskId, Slot> slots_;
    std::vector<unsigned> slots_by_worker_;
    std::vector<Waiter> waiters_; // For their demuxes' subscriptions.
    Timer next_look_;
    std::uint64_t keys_given_ = 0;
    CounterSet<Ending> endings_;
    bool is_draining_ = false;
};

} // namespace trunkline::gateway::tunnel
