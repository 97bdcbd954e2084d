#pragma once

#include "base/address.hh"
#include "nic/reliable/rtt.hh"

#include <optional>
#include <random>

namespace trunkline::nic::reliable {

/// Knows where the peer is. An address gets nothing but challenges until it has answered one, so a
/// forged source address cannot turn the stream on a bystander.
class PathValidator {
public:
    struct Token {
        Endpoint address;
        std::uint64_t value;
    };

    PathValidator(std::optional<Endpoint> peer, std::uint64_t seed) : peer_(peer), random_(seed) {}

    const std::optional<Endpoint>& peer() const { return peer_; }

    /// When take_challenge() is to be called.
    Time challenge_at() const { return challenge_at_; }

    /// The peer's newest packet came from somewhere other than peer().
    void handle_new_address(Time now, const Endpoint& from, const Rtt& rtt);

    /// Returns whether peer() has changed.
    bool handle_response(std::uint64_t token);

    Token take_challenge(Time now, const Rtt& rtt);

private:
    std::optional<Endpoint> peer_;
    Time challenge_at_ = never;
    std::optional<Token> candidate_;
    Time replaceable_at_;
    unsigned attempts_ = 0;
    std::mt19937_64 random_;
};

} // namespace trunkline::nic::reliable
