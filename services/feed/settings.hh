#pragma once

#include "gateway/config/config.hh"

namespace trunkline::ctrl {

inline constexpr std::size_t feeds_max = 64; // In each direction.

/// One entry of `feeds_in` or `feeds_out`.
struct FeedConfig {
    enum class Path : std::uint8_t { kernel, lanes_port, feeds_port };

    struct Address {
        IpAddress ip;
        std::uint16_t port = 0;

        std::string to_string() const { return HostPort{ip.to_string(), port}.to_string(); }
        bool operator==(const Address&) const = default;
    };

    std::string name;
    bool is_inbound = false;
    Path path = Path::kernel;
    Address address; ///< Where it listens, or sends to.
    std::string interface;
    std::string topic;
    std::string tenant; ///< Empty: the gateway's own.

    std::int32_t key_hash = 0;
    bool is_telemetry = false;
    std::size_t backlog_bytes = 0;

    std::optional<Address> from; ///< Port 0: any.
    std::optional<std::array<std::uint8_t, 6>> mac;
    unsigned hops = 0;
    std::string selector;
    std::string pattern;

    std::string_view key() const { return is_inbound ? "feeds_in" : "feeds_out"; }
};

/// Its text reads on from the key.
class FeedError : public ConfigError {
public:
    FeedError(const FeedConfig& feed, const std::string& problem);

    std::string_view key;
};

/// Those of both keys, the outbound ones first. Throws FeedError, but not for a config that
/// load_config() gave.
std::vector<FeedConfig> feeds_of(const Config& config);

} // namespace trunkline::ctrl
