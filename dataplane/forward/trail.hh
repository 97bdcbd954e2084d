#pragma once

#include "dataplane/runtime/context.hh"

namespace trunkline::dataplane {

/// A copy of a traced frame, or of its first part, with the gateways that it passed as a property.
/// Null for want of memory; `payload` itself if the head has no room, or is not a frame's.
BufferRef with_trail(BufferRef payload, const wire::BundleView& view, Context& context);

} // namespace trunkline::dataplane
