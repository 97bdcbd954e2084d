#include "protocols/messaging/protocol_sniffer.hh"

#include <sys/socket.h>

namespace trunkline::ctrl {
namespace {

using edge::websocket::Rejection;

constexpr std::size_t doorway_buffer_bytes = 64 * kib;
constexpr char tls_handshake_record = 22;

} // namespace

ProtocolSniffer::ProtocolSniffer(Socket socket, const tls::Context* context, Http http)
    : socket_(std::move(socket.descriptor), doorway_buffer_bytes),
      address_(std::move(socket.address)), context_(context), http_(http) {}

ByteStream& ProtocolSniffer::stream() {
    return session_ ? static_cast<ByteStream&>(*session_) : socket_;
}

bool ProtocolSniffer::fail(Refusal refusal, std::string_view reason) {
    failure_ = {reason == closed_by_peer ? Refusal::incomplete : refusal, std::string(reason)};
    return true;
}

bool ProtocolSniffer::advance() {
    if (!session_ && early_.empty()) {
        char first = 0;
        if (::recv(fd(), &first, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN) {
            return false;
        }
        if (first == tls_handshake_record && context_ == nullptr) {
            return fail(Refusal::tls, "it asks for TLS, and tls_cert is not set");
        }
        if (first == tls_handshake_record) {
            session_ = std::make_unique<tls::Session>(*context_, tls::Role::acceptor, socket_);
        }
    }
    is_secure_ = session_ && session_->handshake();
    if (session_ && !is_secure_) {
        return !session_->end_reason().empty() && fail(Refusal::tls, session_->end_reason());
    }

    std::array<std::byte, edge::websocket::request_bytes_max> bytes;
    const std::size_t count = stream().read(bytes);
    early_.append(text_of(std::span(bytes).first(count)));
    if (count == 0) {
        return !stream().end_reason().empty() && fail(Refusal::incomplete, stream().end_reason());
    }
    // No command of STOMP starts as GET does.
    const bool is_http = http_ == Http::always || (http_ == Http::if_asked && early_[0] == 'G');
    return !is_http || read_request();
}

bool ProtocolSniffer::read_request() {
    auto parsed = edge::websocket::parse_upgrade(early_);
    if (!parsed) {
        return false;
    }
    if (const auto* rejection = std::get_if<Rejection>(&*parsed)) {
        give_up(rejection->status == 431 ? Refusal::limit : Refusal::malformed, rejection->status,
                rejection->reason);
        return true;
    }
    upgrade_ = std::move(std::get<edge::websocket::Upgrade>(*parsed));
    early_.erase(0, upgrade_->request_bytes);
    return true;
}

void ProtocolSniffer::give_up(Refusal refusal, unsigned http_status, const std::string& reason) {
    if (http_ == Http::always || upgrade_ || !early_.empty()) {
        send(Rejection{http_status, reason}.response());
    }
    fail(refusal, reason);
}

void ProtocolSniffer::send(std::string_view bytes) {
    stream().write(bytes_of(bytes.substr(0, stream().writable())));
    stream().flush();
}

edge::Handover ProtocolSniffer::release() {
    return {socket_.release(), std::move(session_), std::move(early_)};
}

} // namespace trunkline::ctrl
