#pragma once

#include "tls/context.hh"

namespace trunkline::tls {

struct Subject {
    std::string organization;
    std::string unit;
    std::string common_name;
};

/// A self-signed certificate for a server, as `name`.pem and `name`.key in `dir`. One that is there
/// is kept, since clients may have pinned it, unless it has expired or has another subject.
Files keep_self_signed(const std::string& dir, const std::string& name, const Subject& subject);

} // namespace trunkline::tls
