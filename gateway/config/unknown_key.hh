#pragma once

#include <string>
#include <string_view>

namespace trunkline::gateway {

/// The warning for a name, in lower case, that is no key: what became of it if it is Cresco's, or
/// which key it may be a slip for.
std::string explain_unknown_key(std::string_view name);

} // namespace trunkline::gateway
