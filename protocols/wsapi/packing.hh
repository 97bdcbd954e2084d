#pragma once

// Cresco passes long values as base64 of gzip.

#include <optional>
#include <string>

namespace trunkline::gateway::wsapi {

std::string pack(std::string_view text);

/// Nothing if it is damaged, or would have more than `bytes_max`.
std::optional<std::string> unpack(std::string_view packed, std::size_t bytes_max);

} // namespace trunkline::gateway::wsapi
