#pragma once

#include "base/os/socket_stream.hh"
#include "tests/unit/tls/fixtures.hh"
#include "wire/client_protocol.hh"

#include <gmock/gmock.h>
#include <trunkline/client.hh>

#include <functional>
#include <thread>

namespace trunkline::client {

using wire::RecordKind;

struct Request {
    wire::RecordHeader header{};
    std::string body;
};

/// The gateway's end of one connection. Its calls block, and throw if the client is gone.
class Peer {
public:
    Peer(Descriptor socket, const tls::Context* context);

    /// Answers the hello as east_gw, with 4 shards.
    void welcome(wire::ConnectionRole role = wire::ConnectionRole::data);
    Request next();
    Request expect(RecordKind kind);
    /// Expects a request, says `done`, and returns the request's id.
    std::uint32_t confirm(RecordKind kind);
    /// Expects a request, and says `done` with this body.
    void answer(RecordKind kind, std::string_view body);
    /// Expects a request, and says `error`.
    void refuse(RecordKind kind, std::string_view reason, wire::Fault fault = {});
    void send(RecordKind kind, std::uint32_t id, std::string_view body = {},
              wire::Fault fault = {});
    void send_bytes(Bytes bytes);
    std::string read_bytes(std::size_t count);
    void await_close();

private:
    void wait(short events);
    ByteStream& stream();

    SocketStream socket_;
    std::optional<tls::Session> tls_;
};

std::string frame_of(std::string_view body);
/// A keyless frame that the library has published, but for the part that is random.
std::string without_spread(std::string frame);

enum class Transport : std::uint8_t { local, tls };

/// Plays the gateway's part from a script, on a thread of its own.
class ScriptedGateway : public testing::TestWithParam<Transport> {
protected:
    ScriptedGateway();
    void TearDown() override { finish(); }

    void play(std::function<void()> script);
    void finish();
    std::unique_ptr<Peer> accept();
    std::unique_ptr<Peer> admit(); // Accepts and welcomes.
    std::unique_ptr<Peer> admit_control();
    void stop_listening() { listener_ = {}; }

    tls::TestAuthority authority;
    Options options;

private:
    std::optional<tls::Context> context_;
    Descriptor listener_;
    std::thread thread_;
};

inline constexpr Timeout patience = std::chrono::seconds(20);

std::string next_text(Client& client);
Gap next_gap(Client& client);
void expect_error(ErrorCode code, const char* words, const std::function<void()>& call);

} // namespace trunkline::client
