#pragma once

// From the configuration to what each layer takes. These throw std::runtime_error.

#include "dataplane/settings.hh"
#include "gateway/config/credentials.hh"

namespace trunkline::gateway {

dataplane::Settings dataplane_settings(const Config& config);

/// Checks all that can be checked without opening a port or a device.
void check(const Config& config);

/// The TCP addresses that a gateway would listen on, by their keys.
std::map<std::string, HostPort> listeners_of(const Config& config);

/// Call it first in main: it sets up OpenSSL's allocator, signals and the limit on descriptors.
void prepare_process();

/// Logs a warning if the process may not open enough files for `clients_max`.
void warn_of_descriptor_limit(const Config& config);

/// Where threads other than workers and the control core run: clear of both, if there is room.
std::vector<unsigned> spare_cores(const Config& config);

} // namespace trunkline::gateway
