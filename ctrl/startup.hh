#pragma once

// From the configuration to what each layer takes. These throw std::runtime_error.

#include "ctrl/config/config.hh"
#include "dataplane/core/settings.hh"
#include "tls/context.hh"

namespace trunkline::ctrl {

struct Credentials {
    std::optional<tls::Context> context;
    tls::Identity identity;
};

Credentials load_credentials(const Config& config);
/// For an `activemq_url` with TLS.
std::optional<tls::Context> load_broker_context(const Config& config);
dataplane::Settings dataplane_settings(const Config& config);

/// The tenant of the gateway itself.
std::string_view own_tenant(const Config& config, const tls::Identity& identity);

/// Checks all that can be checked without opening a port or a device.
void check(const Config& config);

/// Call it first in main: it sets up OpenSSL's allocator, signals and the limit on descriptors.
void prepare_process();

/// Where threads other than workers and the control core run: clear of both, if there is room.
std::vector<unsigned> spare_cores(const Config& config);

} // namespace trunkline::ctrl
