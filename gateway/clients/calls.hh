#pragma once

// Calls that clients make, under their access rules.

#include "ctrl/control_core.hh"
#include "dataplane/rights.hh"
#include "gateway/host.hh"

namespace trunkline::gateway {

/// It is refused unless `rights` allow it. They are null if no rule binds the client. A call to a
/// gateway takes them along, since that may be asked to read or publish in the client's stead.
void call_as_client(const Host& host, const dataplane::Rights* rights, ctrl::CallRequest call,
                    Answered done);
void ping_as_client(const Host& host, const dataplane::Rights* rights, ctrl::CallRequest call,
                    const std::function<void(Outcome, const ctrl::Mesh::PingResult&)>& done);

/// At the gateway that is called: the caller's rights to names. Null if no rule binds it.
std::shared_ptr<const dataplane::Rights> rights_in(const Host& host, const proto::Call& call);

} // namespace trunkline::gateway
