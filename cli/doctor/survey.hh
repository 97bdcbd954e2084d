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
PemFile survey_pem(const std::string& path);

/// Tries the gateway's own code. Returns the reason for a failure, or nothing.
std::string probe_io_uring();

/// Dials the config's peers, all at once, and gets as far as a link can without opening. So a
/// gateway that runs under the same name keeps its links.
std::vector<Peer> probe_peers(const gateway::Config& config, const tls::Context& context);

} // namespace trunkline::checkup
