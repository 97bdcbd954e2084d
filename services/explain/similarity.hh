#pragma once

#include <optional>
#include <string>

namespace trunkline::gateway::explain {

struct Similarity {
    unsigned distance; // The less, the likelier that one name was meant for the other.
    std::string detail;
};

/// How a subscription's name, which may be a wildcard, nearly matches a topic that it does not
/// match. Neither has a kind. Nothing, if they are far apart.
std::optional<Similarity> similarity_of(std::string_view wildcard, std::string_view topic);

} // namespace trunkline::gateway::explain
