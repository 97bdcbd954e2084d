#pragma once

// What comes on `/api/apisocket`, and what goes back. For the setup thread.

#include "base/text/flat_json.hh"

namespace trunkline::gateway::wsapi {

struct Request {
    std::string error; // Why it is malformed, if it is.
    bool wants_reply = true;
    bool is_for_global = false;
    std::string region; // Either is empty for this gateway's own.
    std::string agent;
    std::uint32_t timeout_ms = 30000;
    Fields payload;

    static Request parse(std::string_view text);

    /// Empty if it is not there.
    std::string field(const std::string& name) const;

    /// Both echo the payload.
    std::string reply(const Fields& results) const;
    std::string failure(unsigned status, const std::string& reason) const;
};

/// The wsapi plugin's id. It is the certificate's CN, which older clients split into a node's
/// names.
std::string plugin_id(const std::string& node);

} // namespace trunkline::gateway::wsapi
