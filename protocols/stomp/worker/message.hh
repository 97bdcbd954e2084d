#pragma once

// Between STOMP's headers and a frame's fields, with ActiveMQ's meanings.

#include "protocols/messaging/worker/frame_builder.hh"
#include "protocols/stomp/worker/destination.hh"

namespace trunkline::gateway::stomp {

/// Marks the frames of a connection that has a `noLocal` subscription.
inline constexpr std::string_view sender_property = "trunkline_sender";

/// Begins the frame of a SEND, or refuses it. Returns true if it asks to be persistent.
bool begin_frame(FrameBuilder& builder, const Paths& paths, const Head& head,
                 std::optional<std::size_t> content_length, std::uint64_t now_ms);

/// A MESSAGE's headers that come from its frame. `own_id` is for a frame without a JMS id, or for
/// any if `needs_own_id`.
void write_headers(Writer& writer, const Paths& paths, const wire::Frame& frame, Body body,
                   std::string_view own_id, bool needs_own_id);

} // namespace trunkline::gateway::stomp
