#include "perf/bridge/bridge.hh"

#include "perf/rig/plain_streams.hh"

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
void run_end(const Rig& rig, End end, PlainStream& stream, const Descriptor& client) {
    Rig::pin_to_core_of(end);
    tls::Session session = session_over(stream, rig, end);
    while (!session.handshake() && session.end_reason().empty()) {
    }
    std::vector<std::byte> block(block_bytes);
    while (session.end_reason().empty()) {
        if (end == End::source) {
            const std::size_t count =
                client ? transferred(::recv(client.get(), block.data(), block.size(), 0))
                       : block.size();
            session.write(Bytes(block).first(count));
            session.flush();
        } else if (const std::size_t count = session.read(block); !client) {
            rig.board().bytes.add(count);
        } else if (count > 0) {
            transferred(::send(client.get(), block.data(), count, 0));
        } else {
            stream.wait_for_input();
        }
    }
    throw std::runtime_error(std::string(session.end_reason()));
}

} // namespace

Rate run_ceiling(const std::string& transport, Duration duration, bool has_socket_clients) {
    Rig rig;
    std::array<Descriptor, 2> sockets = loopback_pair(rig.port());
    for (const End end : {End::sink, End::source}) {
        std::array<Descriptor, 2> local;
        if (has_socket_clients) {
            local = local_pair();
            rig.spawn([&] { run_client(rig, end, local[0]); });
        }
        rig.spawn([&] {
            const auto stream = open_plain_stream(rig, end, transport,
                                                  std::move(sockets[static_cast<int>(end)]), [] {});
            run_end(rig, end, *stream, local[1]);
        });
    }
    return rig.measure(duration, {});
}

} // namespace trunkline::perf
