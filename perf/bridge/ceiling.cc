#include "perf/bridge/bridge.hh"

#include "perf/rig/bare_link.hh"

#include <sys/socket.h>

namespace trunkline::perf {
namespace {

/// The client's end, and the bridge's.
std::array<Descriptor, 2> local_pair() {
    std::array<int, 2> ends{};
    require_success(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0,
                    "cannot make a local socket");
    for (const int socket : ends) {
        const int bytes = 4 * block_bytes;
        set_option(socket, SOL_SOCKET, SO_SNDBUF, bytes);
    }
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::size_t transferred(ssize_t result) {
    if (result <= 0) {
        throw std::runtime_error("a client's socket failed");
    }
    return result;
}

void run_client(const Rig& rig, End end, const Descriptor& socket) {
    Rig::pin_to_core_of(end);
    for (std::vector<std::byte> block(block_bytes);;) {
        if (end == End::source) {
            transferred(::send(socket.get(), block.data(), block.size(), 0));
        } else {
            rig.board().bytes.add(transferred(::recv(socket.get(), block.data(), block.size(), 0)));
        }
    }
}

/// Without a client, the bytes start or end here.
[[noreturn]] void run_end(const Rig& rig, End end, BareLink& link, const Descriptor& client,
                          std::size_t memory_bytes) {
    Rig::pin_to_core_of(end);
    std::vector<std::byte> memory(memory_bytes);
    for (std::size_t offset = 0;;) {
        offset = offset + block_bytes <= memory.size() ? offset : 0;
        const MutableBytes block = MutableBytes(memory).subspan(offset, block_bytes);
        std::size_t count = block.size();
        if (end == End::source) {
            count = client ? transferred(::recv(client.get(), block.data(), count, 0)) : count;
            link.write(block.first(count));
        } else if (count = link.read(block); !client) {
            rig.board().bytes.add(count);
        } else if (count > 0) {
            transferred(::send(client.get(), block.data(), count, 0));
        } else {
            link.wait_for_input();
        }
        offset += count;
    }
}

} // namespace

Rate run_ceiling(const std::string& transport, std::uint16_t mtu, Duration duration,
                 bool has_socket_clients) {
    Rig rig;
    std::array<Descriptor, 2> sockets = loopback_pair(rig.port());
    for (const End end : {End::sink, End::source}) {
        std::array<Descriptor, 2> local;
        if (has_socket_clients) {
            local = local_pair();
            rig.spawn([&] { run_client(rig, end, local[0]); });
        }
        rig.spawn([&] {
            const auto link = open_bare_link(rig, end, transport,
                                             std::move(sockets[static_cast<int>(end)]), mtu, [] {});
            run_end(rig, end, *link, local[1], transport == "dpdk" ? 8 * mib : block_bytes);
        });
    }
    return rig.measure(duration, {});
}

} // namespace trunkline::perf
