#pragma once

// The least that an encrypted transport can do, on the gateway's own cipher.

#include "perf/rig/rig.hh"

#include <memory>

namespace trunkline::perf {

inline constexpr std::size_t block_bytes = 256 * kib;

/// For a loop that has nothing else to do. Its functions throw std::runtime_error.
class BareLink {
public:
    virtual ~BareLink() = default;

    /// Waits until all is taken. At most `block_bytes`.
    virtual void write(Bytes bytes) = 0;
    /// Returns 0 if nothing has come. `into` is at least `block_bytes`.
    virtual std::size_t read(MutableBytes into) = 0;
    /// Gives the core away until there may be something to read.
    virtual void wait_for_input() = 0;
};

/// For "dpdk", the rig's memif: each packet is sealed straight into its mbuf and opened straight
/// out of one, with no header, checksum or recovery. Otherwise TLS on `socket`, with a system call
/// for each block; that waits for the other end.
std::unique_ptr<BareLink> open_bare_link(const Rig& rig, End end, const std::string& transport,
                                         Descriptor socket, std::uint16_t mtu,
                                         std::function<void()> when_full);

std::array<Descriptor, 2> loopback_pair(std::uint16_t port);

} // namespace trunkline::perf
