#pragma once

// Calls that clients make, under their access rules.

#include "ctrl/control_core.hh"
#include "dataplane/rights.hh"
#include "gateway/host.hh"

namespace trunkline::gateway {

/// Why a client may not make that call, or nothing. `rights` is null if no rule binds it. A call to
/// a gateway takes the rights along, since that may be asked to read or publish in the client's
/// stead.
std::optional<Outcome> authorize(const Host& host, const dataplane::Rights* rights,
                                 ctrl::CallRequest& call);

/// At the gateway that is called: the caller's rights to names. Null if no rule binds it.
std::shared_ptr<const dataplane::Rights> rights_in(const Host& host, const proto::Call& call);

} // namespace trunkline::gateway
