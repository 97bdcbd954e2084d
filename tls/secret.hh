#pragma once

#include <string_view>

namespace trunkline::tls {

/// The time that it takes tells nothing but the length.
bool is_same_secret(std::string_view given, std::string_view secret);

} // namespace trunkline::tls
