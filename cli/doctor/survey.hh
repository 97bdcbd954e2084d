#pragma once

// Reads facts from /sys, /proc and /dev under `root`. What is missing counts as absent.

#include "cli/doctor/facts.hh"
#include "nic/dpdk/settings.hh"

#include <filesystem>

namespace trunkline::checkup {

Process survey_process();
Machine survey_machine(const std::filesystem::path& root);
Port survey_port(const std::filesystem::path& root, const nic::dpdk::Settings& settings);
PemFile survey_pem(const std::string& path);

} // namespace trunkline::checkup
