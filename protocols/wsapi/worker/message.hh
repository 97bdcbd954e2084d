#pragma once

// What a stream's client is sent.

#include "protocols/messaging/worker/consumers.hh"
#include "protocols/websocket/worker/frame.hh"

namespace trunkline::gateway::wsapi {

void write_status(Outbox& outbox, std::string_view code, std::string_view description,
                  std::string_view unconfirmed_gateways = {});

/// The body alone. Text that is not UTF-8 goes as binary, since a client would close on it.
void write_bare(Outbox& outbox, const wire::Frame& frame, Body body, const TextScan& text);

/// The body with its properties.
void write_enveloped(Outbox& outbox, const Consumer& consumer, std::string_view tenant,
                     const wire::Frame& frame, Body body, const TextScan& text);

} // namespace trunkline::gateway::wsapi
