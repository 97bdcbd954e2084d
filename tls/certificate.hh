#pragma once

#include "tls/identity.hh"
#include "tls/openssl.hh"

namespace trunkline::tls {

/// Throws std::runtime_error if the subject lacks a name, repeats one, or has one that is invalid.
Identity identity_in(const X509& certificate);

} // namespace trunkline::tls
