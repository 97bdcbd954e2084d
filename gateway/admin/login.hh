#pragma once

// Who may see more of `admin_port` than health and metrics. These are for the setup thread.

#include "gateway/host.hh"

namespace trunkline::gateway {

/// True if a TCP connection is from a user of this host to whom the local socket would show every
/// tenant's clients too.
bool is_from_local_operator(int socket, const Host& host);

/// `authorization` is the header's value, in HTTP's Basic scheme. The user name is not used.
bool has_password(std::string_view authorization, std::string_view password);

} // namespace trunkline::gateway
