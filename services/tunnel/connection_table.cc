#include "services/tunnel/connection_table.hh"

#include "gateway/session/reasons.hh"

#include <sys/socket.h>

namespace trunkline::ctrl::tunnel {

using edge::tunnel::Connection;
using edge::tunnel::Hub;
using edge::tunnel::Tally;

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

Status::Tunnel Usage::status_of(Status::Tunnel tunnel) const {
    tunnel.connections = connections;
    tunnel.bytes_sent = total(&Tally::sent);
    tunnel.bytes_received = total(&Tally::received);
    return tunnel;
}

Switchboard::Switchboard(const Host& host, TimeRoute time_route)
    : host_(host), time_route_(std::move(time_route)), tuning_{host.config.tunnel_window_bytes},
      seats_by_worker_(host.config.workers), next_look_(host.control) {}

void Switchboard::start_hubs() {
    dataplane::Dataplane& dataplane = host_.dataplane;
    while (hubs_.size() < host_.config.workers) {
        hubs_.push_back(
            std::make_shared<Hub>(dataplane.pipeline(hubs_.size()), dataplane.new_task_id()));
        dataplane.adopt(hubs_.back(), [](const dataplane::Task&) {});
    }
}

// On its shard's worker, neither what it sends nor what it gets has to cross to another.
void Switchboard::reserve(const std::shared_ptr<Usage>& usage, std::int32_t key_hash,
                          std::function<void(std::optional<Address>)> done) {
    start_hubs();
    const dataplane::Settings& settings = host_.dataplane.settings();
    const unsigned worker = settings.owner_of(wire::shard_of(key_hash, settings.shards));
    if (is_draining_ || seats_.size() >= host_.config.tunnel_connections_max ||
        seats_by_worker_[worker] >= hubs_[worker]->connections_max()) {
        endings_[is_draining_ ? Ending::draining : Ending::limit].add();
        done(std::nullopt);
        return;
    }
    const Address address{settings.run, worker, host_.dataplane.new_task_id()};
    seats_.emplace(address.connection, Seat{usage, key_hash});
    ++seats_by_worker_[worker];
    ++usage->connections;
    waiters_.push_back({address, Clock::now() + host_.config.handshake_timeout, std::move(done)});
    if (waiters_.size() == 1) {
        serve_waiters();
    }
}

// Only a run's first connections wait, so the workers need no way to announce it.
void Switchboard::serve_waiters() {
    const Time now = Clock::now();
    for (Waiter& waiter : std::exchange(waiters_, {})) {
        if (hubs_[waiter.address.worker]->is_subscribed()) {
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

void Switchboard::connect(const Address& own, edge::tunnel::End end, wire::Descriptor socket,
                          const Address& peer) {
    if (const int bytes = static_cast<int>(tuning_.socket_buffer_bytes); bytes > 0) {
        for (const int option : {SO_SNDBUF, SO_RCVBUF}) {
            ::setsockopt(socket.get(), SOL_SOCKET, option, &bytes, sizeof bytes);
        }
    }
    const Config& config = host_.config;
    Seat& seat = seats_.at(own.connection);
    auto& round_trip = round_trips_[peer.run];
    if (!round_trip) {
        round_trip = std::make_shared<edge::tunnel::RoundTrip>(time_route_(peer.run));
    }
    const Connection::Terms terms{end,
                                  peer,
                                  seat.key_hash,
                                  {.window_bytes = tuning_.window_bytes,
                                   .segment_bytes = tuning_.segment_bytes,
                                   .opening = config.handshake_timeout + config.tunnel_outage,
                                   .outage = config.tunnel_outage},
                                  {seat.usage, &seat.usage->by_worker[own.worker]},
                                  round_trip};
    dataplane::Dataplane& dataplane = host_.dataplane;
    seat.connection = std::make_shared<Connection>(dataplane.pipeline(own.worker), own.connection,
                                                   dataplane.ring(own.worker), std::move(socket),
                                                   *hubs_[own.worker], terms);
    dataplane.adopt(seat.connection, [this, own](const dataplane::Task& task) {
        release(own, static_cast<const Connection&>(task).ending());
    });
    if (seat.usage->is_removed) {
        reset(seat, Ending::removed);
    }
}

void Switchboard::release(const Address& own, Ending ending) {
    --seats_.extract(own.connection).mapped().usage->connections;
    --seats_by_worker_[own.worker];
    endings_[ending].add();
}

void Switchboard::reset(const Seat& seat, Ending why) {
    host_.dataplane.submit(
        seat.connection->worker(),
        [connection = seat.connection, why](dataplane::Pipeline&) { connection->reset(why); });
}

void Switchboard::remove(Usage& usage) {
    usage.is_removed = true;
    for (const auto& [id, seat] : seats_) {
        if (seat.usage.get() == &usage && seat.connection) {
            reset(seat, Ending::removed);
        }
    }
}

std::string Switchboard::refusal() const {
    return std::string(is_draining_ ? edge::stopping_reason
                                    : "there is no room for more tunnelled connections");
}

void Switchboard::reset_all() {
    for (const auto& [id, seat] : seats_) {
        if (seat.connection) {
            reset(seat, Ending::draining);
        }
    }
}

void Switchboard::refresh_round_trips() {
    std::erase_if(round_trips_, [](const auto& entry) { return entry.second.use_count() == 1; });
    for (const auto& [run, round_trip] : round_trips_) {
        round_trip->store(time_route_(run));
    }
}

Status::Counts Switchboard::endings() const {
    return counts_of(endings_);
}

} // namespace trunkline::ctrl::tunnel
