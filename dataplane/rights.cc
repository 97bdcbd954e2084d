#include "dataplane/rights.hh"

#include "wire/wildcard.hh"

namespace trunkline::dataplane {
namespace {

bool is_granted(const std::vector<Rights::Names>& grants, TenantId tenant, std::string_view name) {
    const wire::Kind kind = wire::kind_of(name);
    bool is_covered = true;
    for (wire::Parts alternatives(wire::bare(name), ','); is_covered && alternatives.has_more();) {
        std::string_view wanted = alternatives.next();
        if (kind == wire::Kind::topic && wire::shard_in_topic(wanted)) {
            wanted = wire::global_topic;
        }
        is_covered = std::ranges::any_of(grants, [&](const Rights::Names& names) {
            return names.tenant.value_or(tenant) == tenant && names.kind.value_or(kind) == kind &&
                   wire::covers(names.wildcard, wanted);
        });
    }
    return is_covered;
}

bool has_any(const auto& grants, TenantId tenant) {
    return std::ranges::any_of(
        grants, [tenant](const auto& grant) { return grant.tenant.value_or(tenant) == tenant; });
}

} // namespace

// No rule can name a reply's destination or a file's topic, since both are made up for the
// occasion.
bool Rights::may_publish(TenantId tenant, std::string_view name) const {
    if (wire::is_file_topic(name)) {
        return may_call(tenant, wire::receiver_of(name), "file.transfer", false);
    }
    return wire::is_temporary(wire::kind_of(name)) ? has_any(subscribe, tenant)
                                                   : is_granted(publish, tenant, name);
}

bool Rights::may_subscribe(TenantId tenant, std::string_view name) const {
    if (wire::is_file_topic(name)) {
        return tenant == own_tenant && may_serve(wire::receiver_of(name));
    }
    return wire::is_temporary(wire::kind_of(name)) ? has_any(publish, tenant)
                                                   : is_granted(subscribe, tenant, name);
}

bool Rights::may_see(TenantId tenant, std::string_view name) const {
    return !wire::is_temporary(wire::kind_of(name)) && !wire::is_file_topic(name) &&
           (is_granted(subscribe, tenant, name) || is_granted(publish, tenant, name));
}

// A gateway's actions reach its tunnels, queries and store, so a pattern that was meant for a fleet
// of agents must not take them in.
bool Rights::may_call(TenantId tenant, std::string_view node, std::string_view action,
                      bool is_gateway) const {
    return std::ranges::any_of(call, [&](const Callee& callee) {
        return callee.tenant.value_or(tenant) == tenant && matches_glob(callee.node, node) &&
               (callee.action.empty() ? !is_gateway || callee.node.find('*') == std::string::npos
                                      : matches_glob(callee.action, action));
    });
}

bool Rights::may_serve(std::string_view node) const {
    return std::ranges::any_of(
        serve, [node](const std::string& pattern) { return matches_glob(pattern, node); });
}

Rights::Reason Rights::refuse(Operation operation, std::string_view name) const {
    ++(*refusals)[static_cast<std::size_t>(operation)];
    return reason_for(operation, name);
}

Rights::Reason Rights::reason_for(Operation operation, std::string_view name) {
    constexpr std::array verbs{"publish to ", "subscribe to ", "call ", "serve as "};
    constexpr std::array kinds{"", "the queue ", "the temporary topic ", "the temporary queue "};
    // So that the cut, if there must be one, is between two characters.
    std::size_t size = std::min<std::size_t>(wire::bare(name).size(), 160);
    while (size > 0 && size < wire::bare(name).size() && (wire::bare(name)[size] & 0xc0) == 0x80) {
        --size;
    }
    return {"no access rule lets this client ", verbs.at(static_cast<std::size_t>(operation)),
            operation == Operation::subscribe && wire::is_wildcard(name) ? "all of " : "",
            kinds.at(static_cast<std::size_t>(wire::kind_of(name))),
            wire::bare(name).substr(0, size)};
}

std::string_view name_of(Rights::Operation operation) {
    constexpr std::array names{"publish", "subscribe", "call", "serve"};
    return names.at(static_cast<std::size_t>(operation));
}

std::string refusal_to_publish(const Rights* rights, TenantId tenant, std::string_view name) {
    return rights == nullptr || rights->may_publish(tenant, name)
               ? ""
               : std::string(rights->refuse(Rights::Operation::publish, name).view());
}

std::string refusal_to_subscribe(const Rights* rights, TenantId tenant, std::string_view name) {
    return rights == nullptr || rights->may_subscribe(tenant, name)
               ? ""
               : std::string(rights->refuse(Rights::Operation::subscribe, name).view());
}

std::string refusal_to_serve(const Rights* rights, std::string_view node) {
    return rights == nullptr || rights->may_serve(node)
               ? ""
               : std::string(rights->refuse(Rights::Operation::serve, node).view());
}

bool matches_glob(std::string_view pattern, std::string_view text) {
    wire::Parts pieces(pattern, '*');
    const std::string_view first = pieces.next();
    if (!pieces.has_more() || !text.starts_with(first)) {
        return text == first;
    }
    text.remove_prefix(first.size());
    std::string_view piece = pieces.next();
    for (; pieces.has_more(); piece = pieces.next()) {
        const std::size_t at = text.find(piece);
        if (at == text.npos) {
            return false;
        }
        text.remove_prefix(at + piece.size());
    }
    return text.ends_with(piece);
}

} // namespace trunkline::dataplane
