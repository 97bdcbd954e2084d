#include "services/tunnel/connection_table.hh"

#include "base/os/descriptor_limit.hh"
#include "base/os/tcp_state.hh"
#include "ctrl/control_core.hh"
#include "gateway/session/reasons.hh"

#include <sys/socket.h>

namespace trunkline::gateway::tunnel {

Fields fields_of(const Address& address) {
    return {{"run", std::to_string(address.run)},
            {"worker", std::to_string(address.worker)},
            {"connection", std::to_string(address.connection)}};
}

Address address_in(const Fields& fields) {
    return {field(fields, "run", syntax::number(1, UINT64_MAX)),
            static_cast<unsigned>(field(fields, "worker", syntax::number(0, UINT16_MAX))),
            field(fields, "connection", syntax::number(1, UINT64_MAX))};
}

std::uint64_t Usage::total(Counter Tally::* direction) const {
    std::uint64_t sum = 0;
    for (const Tally& tally : by_worker) {
        sum += (tally.*direction).get();
    }
    return sum;
}

TunnelStatus Usage::status_of(TunnelStatus tunnel) const {
    tunnel.connections = connections;
    tunnel.bytes_sent = total(&Tally::sent);
    tunnel.bytes_received = total(&Tally::received);
    return tunnel;
}

ConnectionTable::ConnectionTable(const Host& host)
    : host_(host), tuning_{host.config.of<Settings>().window_bytes},
      slots_by_worker_(host.config.workers), next_look_(host.control) {}

void ConnectionTable::start_demuxes() {
    dataplane::Dataplane& dataplane = host_.dataplane;
    while (demuxes_.size() < host_.config.workers) {
        demuxes_.push_back(std::make_shared<Demux>(dataplane.place(demuxes_.size())));
        dataplane.adopt(demuxes_.back(), [](const dataplane::Task&) {});
    }
}

// On its shard's worker, neither what it sends nor what it gets has to cross to another.
void ConnectionTable::reserve(const std::shared_ptr<Usage>& usage, std::int32_t key_hash,
                              std::function<void(std::optional<Address>)> done) {
    start_demuxes();
    const dataplane::Settings& settings = host_.dataplane.settings();
    const unsigned worker = settings.owner_of(wire::shard_of(key_hash, settings.shards));
    if (is_draining_ || slots_.size() >= host_.config.of<Settings>().connections_max ||
        slots_by_worker_[worker] >= demuxes_[worker]->connections_max()) {
        endings_[is_draining_ ? Ending::draining : Ending::limit].add();
        done(std::nullopt);
        return;
    }
    const Address address{settings.run, worker, host_.dataplane.new_task_id()};
    slots_.emplace(address.connection, Slot{usage, key_hash});
    ++slots_by_worker_[worker];
    ++usage->connections;
    waiters_.push_back({address, Clock::now() + host_.config.handshake_timeout, std::move(done)});
    if (waiters_.size() == 1) {
        serve_waiters();
    }
}

// Only a run's first connections wait, so this polls rather than have the workers announce it.
void ConnectionTable::serve_waiters() {
    const Time now = Clock::now();
    for (Waiter& waiter : std::exchange(waiters_, {})) {
        if (demuxes_[waiter.address.worker]->is_subscribed()) {
            waiter.done(waiter.address);
        } else if (now >= waiter.deadline) {
            release(waiter.address, Ending::limit);
            waiter.done(std::nullopt);
        } else {
            waiters_.push_back(std::move(waiter));
        }
    }
    if (!waiters_.empty()) {
        next_look_.set(std::chrono::milliseconds(5), [this] { serve_waiters(); });
    }
}

void ConnectionTable::connect(const Address& own, End end, Descriptor socket, const Address& peer) {
    if (const int bytes = static_cast<int>(tuning_.socket_buffer_bytes); bytes > 0) {
        for (const int option : {SO_SNDBUF, SO_RCVBUF}) {
            set_option(socket.get(), SOL_SOCKET, option, bytes);
        }
    }
    const Config& config = host_.config;
    set_keepalive(socket.get(), config.client_timeout);
    const bool is_surplus = !may_keep(socket.get(), DescriptorUse::data);
    Slot& slot = slots_.at(own.connection);
    auto& round_trip = round_trips_[peer.run];
    if (!round_trip) {
        round_trip = std::make_shared<RoundTrip>(host_.core.round_trip_to(peer.run));
    }
    const Connection::Terms terms{
        end,
        peer,
        slot.key_hash,
        {.window_bytes = tuning_.window_bytes,
         .segment_bytes = tuning_.segment_bytes,
         .opening = config.handshake_timeout +
                    std::min(config.of<Settings>().outage, config.handshake_timeout),
         .outage = config.of<Settings>().outage,
         .stall = config.of<Settings>().stall},
        config.client_timeout,
        {slot.usage, &slot.usage->by_worker[own.worker]},
        round_trip};
    dataplane::Dataplane& dataplane = host_.dataplane;
    dataplane::Placement placement = dataplane.place(own.worker);
    placement.id = own.connection;
    slot.connection =
        std::make_shared<Connection>(placement, std::move(socket), *demuxes_[own.worker], terms);
    dataplane.adopt(slot.connection, [this, own](const dataplane::Task& task) {
        release(own, static_cast<const Connection&>(task).ending());
    });
    if (slot.usage->is_removed || is_surplus) {
        reset(slot, is_surplus ? Ending::limit : Ending::removed);
    }
}

void ConnectionTable::release(const Address& own, Ending ending) {
    --slots_.extract(own.connection).mapped().usage->connections;
    --slots_by_worker_[own.worker];
    endings_[ending].add();
}

void ConnectionTable::reset(const Slot& slot, Ending why) {
    if (slot.connection) {
        host_.dataplane.send_to_task(slot.connection->id(), dataplane::command::Custom{why});
    }
}

void ConnectionTable::remove(Usage& usage) {
    usage.is_removed = true;
    for (const auto& [id, slot] : slots_) {
        if (slot.usage.get() == &usage) {
            reset(slot, Ending::removed);
        }
    }
}

std::string ConnectionTable::refusal() const {
    return std::string(is_draining_ ? stopping_reason
                                    : "there is no room for more tunnelled connections");
}

void ConnectionTable::reset_all() {
    for (const auto& [id, slot] : slots_) {
        reset(slot, Ending::draining);
    }
}

void ConnectionTable::refresh_round_trips() {
    std::erase_if(round_trips_, [](const auto& entry) { return entry.second.use_count() == 1; });
    for (const auto& [run, round_trip] : round_trips_) {
        round_trip->store(host_.core.round_trip_to(run));
    }
}

} // namespace trunkline::gateway::tunnel
