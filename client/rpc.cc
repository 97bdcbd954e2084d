#include "client/session/session.hh"
#include "wire/call.hh"

#include <algorithm>

namespace trunkline::client {
namespace {

/// The gateway ends a call at its timeout, and knows better than we do why.
constexpr Timeout gateways_grace = std::chrono::seconds(1);

void check_payload(std::string_view payload) {
    static_assert(payload_bytes_max == wire::call_bytes_max);
    if (payload.size() > payload_bytes_max) {
        throw std::invalid_argument("a call or an answer can have at most 256 KiB");
    }
}

std::string place_call(Session& session, std::uint8_t flags, wire::CallFields fields,
                       const CallOptions& options) {
    check_node(fields.node);
    check_payload(fields.payload);
    if (std::max(fields.action.size(), options.tenant.size()) > UINT8_MAX) {
        throw std::invalid_argument("an action or a tenant can have at most 255 bytes");
    }
    const Timeout timeout = std::clamp(options.timeout, Timeout(1), Timeout(UINT32_MAX));
    fields.timeout_ms = static_cast<std::uint32_t>(timeout.count());
    fields.tenant = options.tenant;
    return session.for_calls().ask({wire::RecordKind::call, flags, fields.encode()},
                                   deadline_in(timeout + gateways_grace),
                                   std::string("call ").append(fields.node));
}

} // namespace

void check_node(std::string_view node) {
    if (node.empty() || node.size() > UINT8_MAX) {
        throw std::invalid_argument("a node id must have 1 to 255 bytes");
    }
}

Rpc::Rpc(std::unique_ptr<Session> session) : session_(std::move(session)) {}
Rpc::Rpc(Rpc&& other) noexcept = default;
Rpc& Rpc::operator=(Rpc&& other) noexcept = default;
Rpc::~Rpc() = default;

std::string Rpc::call(std::string_view node, std::string_view action, std::string_view payload,
                      const CallOptions& options) {
    return place_call(*session_, 0, {.node = node, .action = action, .payload = payload}, options);
}

void Rpc::send(std::string_view node, std::string_view action, std::string_view payload,
               const CallOptions& options) {
    place_call(*session_, wire::one_way, {.node = node, .action = action, .payload = payload},
               options);
}

std::string Rpc::attach(std::string_view name, Timeout timeout) {
    if (name.size() > UINT8_MAX) {
        throw std::invalid_argument("an agent's name can have at most 64 bytes");
    }
    return session_->for_serving().attach(name, deadline_in(timeout));
}

void Rpc::answer(const Call& call, std::string_view payload) {
    check_payload(payload);
    if (!call.is_one_way) {
        session_->for_serving().answer(call, {}, payload);
    }
}

void Rpc::fail(const Call& call, std::string_view reason) {
    check_payload(reason);
    if (!call.is_one_way) {
        session_->for_serving().answer(call, wire::Fault::failed, reason);
    }
}

void Rpc::interrupt() noexcept {
    session_->interrupt();
}

} // namespace trunkline::client
