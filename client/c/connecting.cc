#include "client/c/boundary.hh"

#include <atomic>

namespace {

std::atomic<std::uint64_t> clients_made;

} // namespace

trunkline_client::trunkline_client(const trunkline::client::Options& options)
    : Client(options), serial(++clients_made) {}

namespace trunkline::client::c {

#pragma GCC visibility push(default)
extern "C" {

trunkline_status trunkline_connect(const trunkline_options* options, trunkline_client** client) {
    return guard([&] {
        required(client, "client") = nullptr;
        *client = new trunkline_client(options_of(options));
    });
}

void trunkline_close(trunkline_client* client) {
    delete client;
}

void trunkline_interrupt(trunkline_client* client) {
    client->interrupt();
}

bool trunkline_is_connected(const trunkline_client* client) {
    return client->is_connected();
}

const char* trunkline_gateway(const trunkline_client* client) {
    return client->state().gateway().node.c_str();
}

unsigned trunkline_shards(const trunkline_client* client) {
    return client->shards();
}

trunkline_status trunkline_descriptor(trunkline_client* client, int* descriptor) {
    return guard(
        [&] { required(descriptor, "descriptor") = required(client, "client").descriptor(); });
}

trunkline_status trunkline_process(trunkline_client* client) {
    return guard([&] { required(client, "client").process(); });
}

trunkline_status trunkline_reconnect(trunkline_client* client) {
    return guard([&] { required(client, "client").reconnect(); });
}

} // extern "C"
#pragma GCC visibility pop

} // namespace trunkline::client::c
