#pragma once

#include "nic/address.hh"
#include "nic/reliable/counters.hh"
#include "nic/reliable/packet.hh"
#include "wire/byte_stream.hh"
#include "wire/time.hh"

namespace trunkline::nic::reliable {

struct Settings {
    std::uint64_t local_id = 0; // Random; packets to us carry it.
    std::uint64_t remote_id = 0;
    std::optional<UdpAddress> remote;      // Known to the dialling end only.
    std::size_t datagram_bytes_max = 1472; // What the local port's MTU allows as UDP payload.
    std::size_t window_bytes_max = 32 * mib;
    std::uint64_t seed = 0; // For challenges; from a CSPRNG.
};

struct Transmit {
    std::size_t bytes;
    UdpAddress to;
};

class Connection final : public wire::ByteStream {
public:
    Connection(const Settings& settings, Counters& counters);

    void start(Time now);
    void handle_datagram(Time now, UdpAddress from, Bytes datagram);
    void handle_timeout(Time now);
    std::optional<Transmit> poll_transmit(Time now, MutableBytes out);
    Time next_deadline() const;
    void close();

    bool is_established() const;
    bool has_readable() const;
    std::size_t datagram_bytes() const;
    Duration min_rtt() const;

    std::size_t read(MutableBytes into) override;
    std::size_t writable() const override;
    void write(Bytes bytes) override;
    void flush() override;
    std::string_view end_reason() const override;
};

} // namespace trunkline::nic::reliable
