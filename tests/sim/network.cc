#include "tests/sim/network.hh"

namespace trunkline::sim {
namespace {

constexpr std::size_t ip_and_udp_bytes = 28;

Endpoint address_of(unsigned side) {
    return {IpAddress::from_ipv4(side + 1), 1};
}

nic::reliable::Settings settings_for(const Cable& cable, std::uint64_t first_id, unsigned side,
                                     std::uint64_t seed) {
    return {.local_id = first_id + side,
            .remote_id = first_id + 1 - side,
            .remote = side == 0 ? std::optional(address_of(1)) : std::nullopt,
            .window_bytes_max = cable.window_bytes,
            .seed = seed,
            .keying = nic::reliable::test_keying(first_id, side == 0, 4096)};
}

} // namespace

bool Network::chance(double probability) {
    return probability > 0 && std::uniform_real_distribution()(random_) < probability;
}

void Network::at(Time time, std::function<void()> event) {
    events_.emplace(std::max(time, now_), std::move(event));
}

void Network::run_until(Time end) {
    while (!events_.empty() && events_.begin()->first <= end) {
        const auto event = events_.extract(events_.begin());
        now_ = event.key();
        event.mapped()();
    }
    now_ = end;
}

// Gilbert's two states: all is lost in one, and nothing in the other.
bool Network::loses(const Cable& cable, Cable::Direction& direction) {
    const double ending = 1 / cable.packets_per_burst;
    direction.is_in_burst =
        direction.is_in_burst ? !chance(ending) : chance(cable.loss * ending / (1 - cable.loss));
    return direction.is_in_burst;
}

void Network::carry(Cable& cable, unsigned side, bool is_lane, std::uint64_t to, Bytes datagram) {
    Cable::Direction& direction = cable.directions.at(side);
    const std::size_t size = datagram.size() + ip_and_udp_bytes;
    (is_lane ? direction.lane_bytes : direction.control_bytes) += size;
    if (cable.is_dark || (is_lane && cable.drops_lanes) ||
        direction.busy_until > now_ + cable.queue_max) {
        return;
    }
    const std::chrono::duration<double> on_wire(8 * static_cast<double>(size) / cable.bits_per_s);
    direction.busy_until =
        std::max(direction.busy_until, now_) + std::chrono::duration_cast<Duration>(on_wire);
    if (loses(cable, direction)) {
        return;
    }
    direction.last_arrival = std::max(direction.last_arrival, direction.busy_until + cable.rtt / 2);
    at(direction.last_arrival, [this, to, bytes = std::vector(datagram.begin(), datagram.end())] {
        if (const auto stream = streams_.find(to); stream != streams_.end()) {
            stream->second->receive(bytes);
        }
    });
}

Stream::Pair Stream::connect(Network& network, Cable& cable, bool is_lane) {
    const std::uint64_t first_id = network.last_stream_id_ += 2;
    return {std::unique_ptr<Stream>(new Stream(network, cable, is_lane, first_id, 0)),
            std::unique_ptr<Stream>(new Stream(network, cable, is_lane, first_id, 1))};
}

Stream::Stream(Network& network, Cable& cable, bool is_lane, std::uint64_t first_id, unsigned side)
    : network_(network), cable_(cable), is_lane_(is_lane), first_id_(first_id), side_(side),
      connection_(settings_for(cable, first_id, side, network.random()()), counters_) {
    network.streams_.emplace(first_id + side, this);
    connection_.start(network.now());
}

Stream::~Stream() {
    network_.streams_.erase(first_id_ + side_);
}

nic::Stream::Packets Stream::packets() const {
    return {connection_.data_packets_settled(), connection_.data_packets_lost()};
}

void Stream::close() {
    waker_ = nullptr;
    connection_.close();
    drive();
}

void Stream::receive(Bytes datagram) {
    connection_.handle_datagram(network_.now(), address_of(1 - side_), datagram);
    if (waker_ != nullptr) {
        waker_->wake();
    }
    on_packet();
}

Time Stream::drive() {
    const Time now = network_.now();
    if (connection_.next_deadline() <= now) {
        connection_.handle_timeout(now);
    }
    std::array<std::byte, 1500> packet;
    while (const auto transmit = connection_.poll_transmit(now, packet)) {
        if (!nonces_.is_new(packet)) {
            throw std::logic_error("a packet's nonce was used before");
        }
        network_.carry(cable_, side_, is_lane_, first_id_ + 1 - side_,
                       Bytes(packet).first(transmit->bytes));
    }
    return connection_.next_deadline();
}

} // namespace trunkline::sim
