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

/// For a gateway's own answer, which must fit a link's message and a client's control records.
inline Outcome within_answer_limit(Outcome outcome) {
    return outcome.body.size() <= 16 * mib
               ? std::move(outcome)
               : Outcome{wire::Fault::failed, "the answer is over 16 MiB"};
}

/// It is called once.
using Answered = std::function<void(Outcome)>;

} // namespace trunkline::ctrl
