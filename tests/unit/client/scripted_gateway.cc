#include "tests/unit/client/scripted_gateway.hh"

#include "wire/frame.hh"

#include <netinet/in.h>
#include <poll.h>
#include <sys/un.h>

namespace trunkline::client {
namespace {

void await(int fd, short events) {
    pollfd watched{fd, events, 0};
    if (::poll(&watched, 1, static_cast<int>(patience.count())) != 1) {
        throw std::logic_error("the script waited in vain");
    }
}

template <typename Address>
Descriptor listen_at(int family, Address& address) {
    Descriptor socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (::bind(socket.get(), generic, size) != 0 || ::listen(socket.get(), 8) != 0 ||
        ::getsockname(socket.get(), generic, &size) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot listen");
    }
    return socket;
}

} // namespace

Peer::Peer(Descriptor socket, const tls::Context* context) : socket_(std::move(socket), 64 * kib) {
    if (context != nullptr) {
        tls_.emplace(*context, tls::Role::acceptor, socket_);
        while (!tls_->handshake()) {
            wait(POLLIN);
        }
    }
}

ByteStream& Peer::stream() {
    return tls_ ? static_cast<ByteStream&>(*tls_) : socket_;
}

void Peer::wait(short events) {
    if (!stream().end_reason().empty()) {
        throw std::runtime_error(std::string(stream().end_reason()));
    }
    await(socket_.fd(), events);
}

std::string Peer::read_bytes(std::size_t count) {
    std::string text(count, '\0');
    for (MutableBytes rest = std::as_writable_bytes(std::span(text)); !rest.empty();) {
        const std::size_t read = stream().read(rest);
        rest = rest.subspan(read);
        if (read == 0) {
            wait(POLLIN);
        }
    }
    return text;
}

void Peer::send_bytes(Bytes bytes) {
    while (!bytes.empty() || socket_.has_unsent()) {
        wait(POLLOUT);
        const std::size_t count = std::min(bytes.size(), stream().writable());
        stream().write(bytes.first(count));
        stream().flush();
        bytes = bytes.subspan(count);
    }
}

Request Peer::next() {
    const auto header =
        load<wire::RecordHeader>(bytes_of(read_bytes(sizeof(wire::RecordHeader))).data());
    return {header, read_bytes(header.body_bytes)};
}

Request Peer::expect(RecordKind kind) {
    Request request = next();
    EXPECT_EQ(request.header.kind, kind);
    return request;
}

std::uint32_t Peer::confirm(RecordKind kind) {
    const std::uint32_t id = expect(kind).header.id;
    send(RecordKind::done, id);
    return id;
}

void Peer::answer(RecordKind kind, std::string_view body) {
    send(RecordKind::done, expect(kind).header.id, body);
}

void Peer::refuse(RecordKind kind, std::string_view reason, wire::Fault fault) {
    send(RecordKind::error, expect(kind).header.id, reason, fault);
}

void Peer::send(RecordKind kind, std::uint32_t id, std::string_view body, wire::Fault fault) {
    const wire::RecordHeader header{static_cast<std::uint32_t>(body.size()), id, kind,
                                    static_cast<std::uint8_t>(fault)};
    send_bytes(bytes_of(std::string(text_of(object_bytes(header))).append(body)));
}

void Peer::welcome(wire::ConnectionRole role) {
    const Request hello = expect(RecordKind::hello);
    const bool may_share = !tls_ && role == wire::ConnectionRole::data;
    EXPECT_EQ(hello.body, may_share ? "trunkline\x01" : "trunkline");
    EXPECT_EQ(hello.header.flags, static_cast<std::uint8_t>(role));
    send(RecordKind::welcome, hello.header.id,
         std::string(text_of(object_bytes(wire::Welcome{4, 7}))).append("east_gw"));
}

void Peer::await_close() {
    EXPECT_THROW(read_bytes(1), std::runtime_error);
}

std::string frame_of(std::string_view body) {
    const wire::FrameFields fields{.topic = "news"};
    std::string frame(fields.head_bytes(), '\0');
    fields.write_head(reinterpret_cast<std::byte*>(frame.data()), body.size());
    return frame.append(body);
}

ScriptedGateway::ScriptedGateway() {
    options.connect_timeout = patience;
    if (GetParam() == Transport::local) {
        options.socket_path = authority.path("gateway.sock");
        sockaddr_un address{.sun_family = AF_UNIX};
        options.socket_path.copy(address.sun_path, sizeof address.sun_path - 1);
        listener_ = listen_at(AF_UNIX, address);
        return;
    }
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    listener_ = listen_at(AF_INET, address);
    context_.emplace(authority.gateway("gw"));
    const tls::Files files = authority.client("app");
    options.address = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    options.tls_ca = files.ca;
    options.tls_cert = files.cert;
    options.tls_key = files.key;
}

void ScriptedGateway::play(std::function<void()> script) {
    finish();
    thread_ = std::thread([script = std::move(script)] { EXPECT_NO_THROW(script()); });
}

void ScriptedGateway::finish() {
    if (thread_.joinable()) {
        thread_.join();
    }
}

std::unique_ptr<Peer> ScriptedGateway::accept() {
    await(listener_.get(), POLLIN);
    return std::make_unique<Peer>(Descriptor(::accept(listener_.get(), nullptr, nullptr)),
                                  context_ ? &*context_ : nullptr);
}

std::unique_ptr<Peer> ScriptedGateway::admit() {
    auto peer = accept();
    peer->welcome();
    return peer;
}

std::unique_ptr<Peer> ScriptedGateway::admit_control() {
    auto peer = accept();
    peer->welcome(wire::ConnectionRole::control);
    return peer;
}

std::string next_text(Client& client) {
    return std::string(std::get<Message>(client.receive(patience).value()).text());
}

Gap next_gap(Client& client) {
    return std::get<Gap>(client.receive(patience).value());
}

void expect_error(ErrorCode code, const char* words, const std::function<void()>& call) {
    try {
        call();
        ADD_FAILURE() << "no error with: " << words;
    } catch (const Error& error) {
        EXPECT_EQ(error.code(), code) << error.what();
        EXPECT_THAT(error.what(), testing::HasSubstr(words));
    }
}

INSTANTIATE_TEST_SUITE_P(Over, ScriptedGateway, testing::Values(Transport::local, Transport::tls),
                         [](const auto& test) { return test.index == 0 ? "local" : "tls"; });

std::string without_spread(std::string frame) {
    frame.at(offsetof(wire::FrameHeader, spread)) = 0;
    return frame;
}

} // namespace trunkline::client
