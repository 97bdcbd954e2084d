#pragma once

#include "wire/destination.hh"

#include <atomic>
#include <memory>
#include <string>
#include <vector>

namespace trunkline::dataplane {

/// tls::tenant_number() of a tenant's name.
using TenantId = std::uint64_t;

/// All that access rules allow one client. It is immutable, so any thread may ask it.
struct Rights {
    enum class Operation : std::uint8_t { publish, subscribe, call, serve, count };
    using Refusals =
        std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Operation::count)>;

    struct Names {
        std::optional<TenantId> tenant; // Nothing, for any.
        std::optional<wire::Kind> kind; // Nothing, for topics and queues.
        std::string wildcard;

        bool operator==(const Names&) const = default;
    };

    /// In both, `*` is any run of characters.
    struct Callee {
        std::optional<TenantId> tenant;
        std::string node;
        std::string action; // Empty if the rule names none.

        bool operator==(const Callee&) const = default;
    };

    std::vector<Names> publish;
    std::vector<Names> subscribe;
    std::vector<Callee> call;
    std::vector<std::string> serve; // Node ids that it may take as an agent.
    TenantId own_tenant = 0;
    std::shared_ptr<Refusals> refusals = std::make_shared<Refusals>(); // Several threads count.

    // Names are without their `T.<tenant>.`.
    bool may_publish(TenantId tenant, std::string_view name) const;
    /// True if all that the name can ever match is allowed.
    bool may_subscribe(TenantId tenant, std::string_view name) const;
    /// For listings. They show no reply's destination and no file's topic.
    bool may_see(TenantId tenant, std::string_view name) const;
    bool may_call(TenantId tenant, std::string_view node, std::string_view action,
                  bool is_gateway) const;
    bool may_serve(std::string_view node) const;

    /// Counts a refusal, and returns its reason.
    using Reason = FixedString<250>;
    Reason refuse(Operation operation, std::string_view name) const;
    static Reason reason_for(Operation operation, std::string_view name);

    bool operator==(const Rights&) const = default;
};

std::string_view name_of(Rights::Operation operation);

// Why not, or nothing. `rights` is null for a client that no rule binds. They allocate.
std::string refusal_to_publish(const Rights* rights, TenantId tenant, std::string_view name);
std::string refusal_to_subscribe(const Rights* rights, TenantId tenant, std::string_view name);
std::string refusal_to_serve(const Rights* rights, std::string_view node);

/// `*` in the pattern is any run of characters, and nothing else is special.
bool matches_glob(std::string_view pattern, std::string_view text);

} // namespace trunkline::dataplane
