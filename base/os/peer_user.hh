#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

namespace trunkline {

/// The user whose socket is the other end of a TCP connection. Nothing if that end is not in this
/// host's network namespace, or has been closed.
std::optional<uid_t> loopback_peer_user(int socket);

/// Whether it is root or this process's own user.
bool is_owner(uid_t user);

/// Whether the permissions of a Unix socket and of the folders above it let that user connect. It
/// reads the disk and the user database, so it can block.
bool may_connect(uid_t user, const std::filesystem::path& socket);

} // namespace trunkline
