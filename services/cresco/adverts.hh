#pragma once

#include "gateway/host.hh"

namespace trunkline::gateway::cresco {

/// Gives a text frame on global.event to this gateway's subscribers that asked for advertisements.
/// `type` is its `cresco_msg_type`, and it expires after three intervals.
void offer_advert(const Host& host, std::string_view type, std::string_view body,
                  std::chrono::milliseconds interval,
                  std::optional<dataplane::TenantId> only_tenant = {});

} // namespace trunkline::gateway::cresco
