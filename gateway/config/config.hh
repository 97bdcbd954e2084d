#pragma once

#include "ctrl/config.hh"

#include <algorithm>
#include <any>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <typeindex>
#include <vector>

namespace trunkline::gateway {

/// A user of this host, and the tenant of its connections to the local socket.
struct TenantUser {
    std::uint32_t uid;
    std::string tenant;

    bool operator==(const TenantUser&) const = default;
};

enum class PollMode : std::uint8_t { adaptive, busy };

/// A gateway's settings, one member per key of docs/configuration.md. The defaults are in the table
/// of keys, not here: `load_config({}, {}, nullptr)` returns them.
struct Config : ctrl::Config {
    std::string regionname; ///< Empty: from the certificate.
    std::string agentname;  ///< Empty: from the certificate.

    std::string tls_ca; ///< The three paths are all set or all empty.
    std::string tls_cert;
    std::string tls_key;
    std::string tls_crl;

    std::string bind_address; ///< All of these hold an IP address, without brackets.
    std::string admin_bind_address;
    std::string client_bind_address;
    std::uint16_t admin_port{};
    std::uint16_t client_port{};
    std::vector<std::string> admin_host_names;
    std::string admin_password; ///< Empty: nobody can log in.
    std::string state_dir;      ///< Empty: the usual runtime folder.

    std::string cresco_service_key;
    std::chrono::milliseconds service_key_overlap{};

    std::vector<unsigned> worker_cores; ///< One per worker.
    unsigned control_core{};
    PollMode poll_mode{};
    std::size_t worker_memory_bytes{};

    std::size_t flow_window_bytes{};
    std::chrono::milliseconds drain_timeout{};

    std::uint64_t store_bytes{}; ///< 0: a share of the file system.
    std::chrono::milliseconds store_max_age{};

    std::size_t subscriber_buffer_bytes{};
    std::chrono::milliseconds subscriber_stall{};
    std::size_t subscriber_stall_min_bytes{};
    unsigned topic_prefetch_limit{};
    unsigned clients_max{};
    std::chrono::milliseconds client_timeout{};
    std::size_t client_ring_bytes{};
    unsigned subscriptions_max{};

    bool controlplane_dedicated_connection{};
    bool agentconsumer_dedicated_connection{};

    unsigned period_multiplier{}; ///< 0 if unset. The watchdog's multipliers already hold it.

    bool tenant_namespacing{};
    std::string tenant_id; ///< Empty: from the certificate.
    std::vector<TenantUser> tenant_users;
    std::size_t tenant_memory_bytes{}; ///< All three are 0 if they are not set.
    unsigned tenant_clients_max{};
    unsigned tenant_subscriptions_max{};

    std::string log_level;

    std::string dpdk_device; ///< Empty: DPDK is off.
    IpAddress dpdk_ip;       ///< From `dpdk_address`.
    std::uint8_t dpdk_prefix_length{};
    IpAddress dpdk_router; ///< Unspecified for none.
    std::uint16_t dpdk_udp_port{};
    std::uint16_t dpdk_vlan{};
    std::uint16_t dpdk_mtu{};
    std::uint16_t dpdk_queues{};         ///< 0: automatic.
    std::optional<bool> dpdk_huge_pages; ///< Empty: automatic.
    std::size_t dpdk_window_bytes{};
    std::vector<std::string> dpdk_eal_args;

    /// A module's own settings: a copyable, comparable struct that its keys are members of.
    template <typename Part>
    Part& of() {
        constexpr auto equals = [](const std::any& a, const std::any& b) {
            return std::any_cast<const Part&>(a) == std::any_cast<const Part&>(b);
        };
        return std::any_cast<Part&>(
            parts.try_emplace(typeid(Part), Part{}, equals).first->second.value);
    }

    template <typename Part>
    const Part& of() const {
        return std::any_cast<const Part&>(parts.at(typeid(Part)).value);
    }

    struct AnyPart {
        std::any value;
        bool (*equals)(const std::any&, const std::any&);

        bool operator==(const AnyPart& other) const { return equals(value, other.value); }
    };
    std::map<std::type_index, AnyPart> parts;

    /// The tenant of something that may name one, such as a query or a feed.
    std::string tenant_of(std::string_view named, std::string_view own_tenant) const {
        return std::string(tenant_namespacing && !named.empty() ? named : own_tenant);
    }

    bool operator==(const Config&) const = default;
};

/// A reason not to start. The message says where the setting came from and what is allowed.
class ConfigError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct LoadedConfig {
    Config config;
    std::vector<std::string> warnings;
};

/// `defines` (each `key=value`, from -D) beat the CRESCO_ variables of `environment` (as `environ`,
/// or null), which beat the file. Cores are chosen from the calling thread's affinity mask, so call
/// this before pinning. Throws ConfigError.
LoadedConfig load_config(const std::optional<std::string>& file,
                         const std::vector<std::string>& defines, char** environment);

} // namespace trunkline::gateway
