#pragma once

#include "nic/reliable/connection.hh"
#include "tests/fuzz/harness.hh"
#include "tests/unit/reliable/keys.hh"

namespace trunkline::fuzz {

/// One end of a reliable connection. The end with the lower id dials.
struct LaneEnd {
    LaneEnd(std::uint32_t own, std::uint32_t other, Time now)
        : id(own), keying(nic::reliable::test_keying(1, own < other, 16)),
          connection({.local_id = own,
                      .remote_id = other,
                      .remote = own < other ? std::optional(address_of(other)) : std::nullopt,
                      .window_bytes_max = 128 * kib,
                      .keying = keying},
                     counters) {
        connection.start(now);
    }

    static Endpoint address_of(std::uint32_t id) { return {IpAddress::from_ipv4(id), 1}; }

    /// Gives `carry` the address and the bytes of each datagram that is due.
    template <typename Carry>
    void send(Time now, Carry carry) {
        if (connection.next_deadline() <= now) {
            connection.handle_timeout(now);
        }
        std::array<std::byte, 1472> out;
        while (const auto sent = connection.poll_transmit(now, out)) {
            const Bytes datagram = Bytes(out).first(sent->bytes);
            require(!nic::reliable::SealedPacket().parse(datagram) && nonces.is_new(datagram));
            carry(sent->to, datagram);
        }
        require(connection.writable() <= nic::reliable::SendBuffer::unsent_bytes_max);
    }

    std::uint32_t id;
    nic::reliable::Keying keying;
    nic::reliable::NonceWatch nonces;
    nic::reliable::Counters counters;
    nic::reliable::Connection connection;
};

} // namespace trunkline::fuzz
