#include "tests/unit/reliable/network.hh"

#include "tests/unit/allocations.hh"

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

namespace trunkline::nic::reliable {
namespace {

constexpr std::size_t record_bytes = 16 * kib;
constexpr std::size_t ip_and_udp_bytes = 28;
constexpr std::size_t burst_packets = 64;

/// Up to a record of the stream that is sent to a lane id. Its period is prime, so that it lines
/// up with no buffer.
Bytes stream_at(std::uint64_t lane_id, std::uint64_t offset, std::size_t count) {
    constexpr std::size_t period = 100'003;
    static const std::vector<std::byte> pattern = [] {
        std::vector<std::byte> bytes(period + record_bytes);
        std::mt19937 random;
        for (std::size_t i = 0; i < bytes.size(); ++i) {
            bytes[i] = i < period ? static_cast<std::byte>(random()) : bytes[i - period];
        }
        return bytes;
    }();
    return Bytes(pattern).subspan((lane_id % period + offset) % period, count);
}

std::size_t bytes_to_write_now(const Host& host) {
    return host.connection.end_reason().empty()
               ? std::min({record_bytes, host.bytes_to_write - host.bytes_written,
                           host.connection.writable()})
               : 0;
}

void read_and_write(Host& host) {
    std::array<std::byte, record_bytes> record;
    while (host.is_reading && host.connection.has_readable()) {
        const std::size_t count = host.connection.read(record);
        const Bytes expected = stream_at(host.local_id, host.bytes_read, count);
        host.has_read_wrong_bytes |= std::memcmp(record.data(), expected.data(), count) != 0;
        host.bytes_read += count;
    }
    while (const std::size_t count = bytes_to_write_now(host)) {
        host.connection.write(stream_at(host.remote_id, host.bytes_written, count));
        host.bytes_written += count;
    }
    host.connection.flush();
}

std::uint64_t chosen_seed() {
    const char* text = std::getenv("TRUNKLINE_TEST_SEED");
    return text != nullptr ? std::stoull(text) : 1;
}

} // namespace

std::optional<Time> Link::enqueue(Time now, std::size_t bytes) {
    if (busy_until > now + queue_max) {
        return std::nullopt;
    }
    const auto time_for = [&](std::size_t count) {
        return std::chrono::ceil<Duration>(8.0s * static_cast<double>(count) / bits_per_s);
    };
    if (on_queued) {
        on_queued(std::max(busy_until, now) - now);
    }
    busy_until =
        std::max(busy_until, now - time_for(burst_bytes)) + time_for(bytes + ip_and_udp_bytes);
    return std::max(busy_until, now);
}

Host::Host(const Settings& settings, Endpoint own_address, Link& uplink)
    : connection(settings, counters), keying(settings.keying), address(own_address), link(uplink),
      local_id(settings.local_id), remote_id(settings.remote_id) {}

std::vector<std::byte> Host::seal(PacketType type, std::uint64_t number, Bytes body,
                                  std::uint64_t offset) const {
    const std::uint64_t epoch = connection.key_updates().get();
    return sealed_under(key_in_epoch(keying.sending, epoch),
                        {remote_id, PacketHeader::serial_of(type, epoch, number), offset}, body);
}

std::vector<std::byte> Host::open(Bytes datagram) const {
    SealedPacket packet;
    EXPECT_EQ(packet.parse(datagram), std::nullopt);
    std::vector<std::byte> body(packet.body.size());
    const cipher::Piece piece{packet.body, body.data()};
    EXPECT_TRUE(key_in_epoch(keying.sending, connection.key_updates().get())
                    .open(packet.header.serial, packet.header.bytes(), {&piece, 1},
                          packet.body.data() + body.size()));
    return body;
}

std::uint64_t drops_of(const Host& host) {
    std::uint64_t total = 0;
    host.counters.drops.for_each([&](Drop, std::uint64_t count) { total += count; });
    return total;
}

Network::Network() : seed_(chosen_seed()), random_(seed_) {
    stream_at(0, 0, 0); // Builds the pattern before allocations are counted.
}

/// What must hold in every scenario.
Network::~Network() {
    for (const Host& host : hosts_) {
        EXPECT_FALSE(host.has_read_wrong_bytes);
        EXPECT_FALSE(host.has_repeated_a_nonce);
        EXPECT_EQ(host.allocations, 0);
    }
    if (testing::Test::HasFailure()) {
        std::cout << "Replay with TRUNKLINE_TEST_SEED=" << seed_ << '\n';
    }
}

Lane Network::add_lane(Settings settings) {
    const auto port = static_cast<std::uint16_t>(1000 + hosts_.size());
    const Endpoint listening{IpAddress::from_ipv4(0xc0000202), port};
    settings.local_id = random_();
    settings.remote_id = random_();
    settings.remote = listening;
    settings.keying = test_keying(settings.local_id, true, settings.keying.packets_per_key);
    settings.seed = random_();
    Host& dialler =
        hosts_.emplace_back(settings, Endpoint{IpAddress::from_ipv4(0xc0000201), port}, forth);

    std::swap(settings.local_id, settings.remote_id);
    std::swap(settings.keying.sending, settings.keying.receiving);
    settings.remote.reset();
    settings.seed = random_();
    Host& listener = hosts_.emplace_back(settings, listening, back);

    dialler.connection.start(now_);
    listener.connection.start(now_);
    return {dialler, listener};
}

bool Network::run_until(const std::function<bool()>& condition, Duration limit) {
    const Time end = now_ + limit;
    // The test may have touched any connection since the last run.
    for (Host& host : hosts_) {
        if (now_ >= host.paused_until) {
            take_turn(host);
        }
    }
    while (!condition()) {
        Time next = on_wire_.empty() ? never : on_wire_.begin()->first;
        for (const Host& host : hosts_) {
            next = std::min(next, next_turn_of(host));
        }
        if (next > end) {
            now_ = end;
            return false;
        }
        now_ = std::max(now_, next);
        while (!on_wire_.empty() && on_wire_.begin()->first <= now_) {
            deliver(std::move(on_wire_.extract(on_wire_.begin()).mapped()));
        }
        for (Host& host : hosts_) {
            if (next_turn_of(host) <= now_) {
                take_turn(host);
            }
        }
    }
    return true;
}

void Network::run_for(Duration duration) {
    run_until([] { return false; }, duration);
}

double Network::measure_bits_per_s(const Host& host, Duration duration) {
    const std::uint64_t before = host.bytes_read;
    run_for(duration);
    return 8.0 * static_cast<double>(host.bytes_read - before) /
           std::chrono::duration<double>(duration).count();
}

void Network::deliver(Datagram datagram) {
    for (Host& host : hosts_) {
        if (host.address == datagram.to && host.ring.size() < host.ring_packets) {
            host.ring.push_back(std::move(datagram));
            return;
        }
    }
}

Time Network::next_turn_of(const Host& host) const {
    const bool has_work = !host.ring.empty() || bytes_to_write_now(host) > 0 ||
                          (host.is_reading && host.connection.has_readable());
    const Time deadline = host.connection.next_deadline();
    if (!has_work && deadline == never) {
        return never;
    }
    return std::max(
        {has_work ? now_ : deadline + host.timer_lateness, host.next_turn_at, host.paused_until});
}

void Network::take_turn(Host& host) {
    host.next_turn_at = now_ + host.turn;
    std::uint64_t allocations_before = allocation_count();
    for (std::size_t i = 0; i < burst_packets && !host.ring.empty(); ++i) {
        host.connection.handle_datagram(now_, host.ring.front().from, host.ring.front().bytes);
        if (host.on_handled) {
            const std::uint64_t before = allocation_count();
            host.on_handled(host.ring.front());
            allocations_before += allocation_count() - before;
        }
        host.ring.pop_front();
    }
    if (host.connection.next_deadline() <= now_) {
        host.connection.handle_timeout(now_);
    }
    read_and_write(host);

    std::array<std::byte, 9000> out;
    while (const auto sent = host.connection.poll_transmit(now_, out)) {
        host.allocations += allocation_count() - allocations_before;
        host.has_repeated_a_nonce |= !host.nonces.is_new(out);
        transmit(host.link, {host.address, sent->to, {out.begin(), out.begin() + sent->bytes}});
        allocations_before = allocation_count();
    }
    host.allocations += allocation_count() - allocations_before;
}

void Network::transmit(Link& link, Datagram datagram) {
    if ((link.filter && !link.filter(datagram)) ||
        datagram.bytes.size() > link.datagram_bytes_max) {
        return;
    }
    const std::optional<Time> passed_at = link.enqueue(now_, datagram.bytes.size());
    if (!passed_at || chance(link.loss)) {
        return;
    }
    const auto arrival = [&] {
        const Time due = *passed_at + link.delay;
        return chance(link.reordering) ? due + Duration(random_() % link.held_max.count()) : due;
    };
    if (chance(link.duplication)) {
        on_wire_.emplace(arrival(), datagram);
    }
    on_wire_.emplace(arrival(), std::move(datagram));
}

bool Network::chance(double probability) {
    return probability > 0 && std::bernoulli_distribution(probability)(random_);
}

void report(std::string_view what, double value) {
    std::cout << "[ measured ] " << what << ": " << value << '\n';
}

} // namespace trunkline::nic::reliable
