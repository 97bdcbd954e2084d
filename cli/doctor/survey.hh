#pragma once

#include "cli/doctor/facts.hh"
#include "nic/dpdk/settings.hh"
#include "tls/context.hh"

#include <filesystem>

namespace trunkline::checkup {

// These read facts from /sys, /proc and /dev under `root`. What is missing counts as absent.
Process survey_process();
Machine survey_machine(const std::filesystem::path& root);
Port survey_port(const std::filesystem::path& root, const nic::dpdk::Settings& settings);
std::string dpdk_driver_of(const std::filesystem::path& root, const Port& port);

Folder survey_folder(const std::string& key, const std::string& path, bool may_be_made);
PemFile survey_pem(const std::string& path);

/// Tries the gateway's own code. Returns the reason for a failure, or nothing.
std::string probe_io_uring();

/// Binds the address for a moment, without listening. Returns the errno, or 0.
int probe_listener(const HostPort& address);

/// Fills in whether the port's kind of socket, and XDP, work for this process.
void probe_sockets(Port& port);

/// Dials the config's peers, all at once, and gets as far as a link can without opening. So a
/// gateway that runs under the same name keeps its links.
std::vector<Peer> probe_peers(const gateway::Config& config, const tls::Context& context);

} // namespace trunkline::checkup
