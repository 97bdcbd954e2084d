#pragma once

#include "base/text/flat_json.hh"
#include "services/tunnel/settings.hh"

namespace trunkline::gateway::tunnel {

// Cresco's requests and answers are flat JSON objects of strings. So are the calls between a
// tunnel's gateways and its entry in the saved file. Readers skip the names that they do not know.

/// Numbers and booleans become their text. Throws std::invalid_argument.
Fields parse_fields(std::string_view json);

/// Throws std::invalid_argument, naming the field, if it is missing or not allowed.
template <typename T>
T field(const Fields& fields, const std::string& name, const syntax::Syntax<T>& syntax) {
    const auto found = fields.find(name);
    if (found == fields.end()) {
        throw std::invalid_argument(name + " is missing");
    }
    if (std::optional<T> value = syntax.parse(found->second)) {
        return std::move(*value);
    }
    throw std::invalid_argument(name + " must be " + syntax.allowed);
}

/// From `dst_host` and `dst_port`.
HostPort target_in(const Fields& fields);
std::string id_in(const Fields& fields);

/// A tunnel, and what Cresco's clients expect to get back with it.
struct Definition {
    TunnelSpec spec;
    Fields echoed;

    /// Both use the names of Cresco's tunnel config. Throws std::invalid_argument.
    static Definition of(const Fields& fields);
    Fields fields() const;
};

} // namespace trunkline::gateway::tunnel
