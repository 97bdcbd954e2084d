#include "gateway/clients/calls.hh"

#include "base/text/words.hh"
#include "gateway/admin/actions.hh"
#include "gateway/clients/clients.hh"

namespace trunkline::gateway {
namespace {

using dataplane::Rights;
using EncodedNames = google::protobuf::RepeatedPtrField<proto::Call::Rights::Names>;

void encode_names(const std::vector<Rights::Names>& grants, EncodedNames& encoded) {
    for (const Rights::Names& names : grants) {
        proto::Call::Rights::Names& added = *encoded.Add();
        added.set_wildcard(names.wildcard);
        if (names.kind) {
            added.set_kind(static_cast<std::uint32_t>(*names.kind));
        }
        if (names.tenant) {
            added.set_tenant(*names.tenant);
        }
    }
}

std::vector<Rights::Names> parse_names(const EncodedNames& encoded) {
    std::vector<Rights::Names> grants;
    for (const proto::Call::Rights::Names& names : encoded) {
        grants.push_back(
            {names.has_tenant() ? std::optional(names.tenant()) : std::nullopt,
             names.has_kind() ? std::optional(static_cast<wire::Kind>(names.kind())) : std::nullopt,
             names.wildcard()});
    }
    return grants;
}

/// Why the client may not make that call, or nothing.
std::optional<Outcome> authorize(const Host& host, const Rights* rights, ctrl::CallRequest& call) {
    if (rights == nullptr) {
        return std::nullopt;
    }
    const dataplane::TenantId tenant = tls::tenant_number(call.callee_tenant);
    const bool is_known = host.core.is_gateway(call.callee);
    // The callee may turn out to be a gateway that we have yet to hear of.
    const bool is_gateway =
        is_known || (host.actions.has(call.action) && !host.actions.is_open(call.action));
    if (!(is_known && host.actions.is_open(call.action)) &&
        !rights->may_call(tenant, call.callee, call.action, is_gateway)) {
        const std::string name = text::printable(call.callee + ":" + call.action);
        return Outcome{wire::Fault::refused,
                       std::string(rights->refuse(Rights::Operation::call, name).view())};
    }
    if (is_gateway || host.actions.has(call.action)) {
        proto::Call::Rights& encoded = call.rights.emplace();
        encode_names(rights->publish, *encoded.mutable_publish());
        encode_names(rights->subscribe, *encoded.mutable_subscribe());
    }
    return std::nullopt;
}

} // namespace

void call_as_client(const Host& host, const Rights* rights, ctrl::CallRequest call, Answered done) {
    if (const auto refusal = authorize(host, rights, call)) {
        return done(*refusal);
    }
    host.core.call(std::move(call), std::move(done));
}

void ping_as_client(const Host& host, const Rights* rights, ctrl::CallRequest call,
                    const std::function<void(Outcome, const ctrl::Mesh::PingResult&)>& done) {
    if (const auto refusal = authorize(host, rights, call)) {
        return done(*refusal, {});
    }
    host.core.ping(std::move(call), done);
}

std::shared_ptr<const Rights> rights_in(const Host& host, const proto::Call& call) {
    if (!call.has_rights()) {
        return nullptr;
    }
    return std::make_shared<const Rights>(
        Rights{.publish = parse_names(call.rights().publish()),
               .subscribe = parse_names(call.rights().subscribe()),
               .refusals = host.clients.access_refusals()});
}

} // namespace trunkline::gateway
