#pragma once

#include "ctrl/net/connection.hh"

#include "link.pb.h"

namespace trunkline::ctrl {

inline constexpr std::uint32_t link_version_newest = 1;
inline constexpr std::uint32_t link_version_oldest = 1;

/// The refusal for a hello that is right in all but its run. `trunkline doctor` sends one, to try
/// a peer without opening a link, so later versions must keep these words.
inline constexpr std::string_view no_run_refusal = "its hello names no run";

inline void send_message(Connection& connection, const proto::LinkMessage& message) {
    connection.send(wire::RecordKind::link_message, 0, message.SerializeAsString());
}

inline std::optional<proto::LinkMessage> parse_message(const wire::RecordHeader& header,
                                                       Bytes body) {
    proto::LinkMessage message;
    const bool ok = header.kind == wire::RecordKind::link_message &&
                    message.ParseFromArray(body.data(), static_cast<int>(body.size()));
    return ok ? std::optional(std::move(message)) : std::nullopt;
}

} // namespace trunkline::ctrl
