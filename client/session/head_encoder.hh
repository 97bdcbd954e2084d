#pragma once

#include "base/bytes.hh"

#include <trunkline/client.hh>

namespace trunkline::client {

/// The shard that a name stands for, if any. Throws std::invalid_argument if there is an `error`,
/// or a gateway with this many shards cannot have it.
std::optional<std::uint32_t> check_name(std::string_view topic, std::uint16_t shards,
                                        std::string_view error);

/// Checks and encodes all of a `publish` record that comes before the body.
class HeadEncoder {
public:
    /// The result is valid until the next call. Throws std::invalid_argument.
    Bytes encode(std::string_view topic, std::size_t body_bytes, const PublishOptions& options,
                 std::uint16_t shards);

private:
    void encode_properties(const PublishOptions& options);

    // The last topic that passed its check, which is nearly always the next one too.
    std::string topic_;
    Kind kind_ = Kind::topic;
    std::string name_; // Behind its kind.
    std::uint16_t shards_ = 0;
    std::optional<std::uint32_t> shard_;

    std::optional<std::uint8_t> spread_; // It outlasts connections, which keeps the order.
    std::vector<std::byte> properties_;
    std::vector<std::byte> head_;
};

} // namespace trunkline::client
