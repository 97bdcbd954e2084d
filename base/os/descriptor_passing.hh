#pragma once

#include "base/bytes.hh"
#include "base/os/descriptor.hh"

namespace trunkline {

/// Sends a few bytes on a local socket, and a copy of `fd` with them. False if nothing was sent.
bool send_with_descriptor(int socket, Bytes bytes, int fd);

/// Copies the next bytes of a local socket, and leaves them to be read. Returns the descriptor that
/// came with them, if one did.
Descriptor peek_with_descriptor(int socket, MutableBytes into);

} // namespace trunkline
