#pragma once

#include "wire/client_protocol.hh"

#include <functional>
#include <string>

namespace trunkline::ctrl {

/// How a call ended.
struct Outcome {
    std::optional<wire::Fault> fault;
    std::string body; // The answer, or the fault's reason.
};

/// It is called once.
using Answered = std::function<void(Outcome)>;

} // namespace trunkline::ctrl
