#pragma once

// The commands that remedies are made of, for Debian with systemd and GRUB.

#include "cli/doctor/facts.hh"
#include "cli/doctor/finding.hh"

#include <optional>

namespace trunkline::checkup {

/// One word of a Bash command, in printable ASCII, whatever the text holds.
std::string shell_word(std::string_view text);
/// The same for a path, which must not be taken for an option.
std::string shell_path(const std::string& path);

std::string write_file(const std::string& path, const std::vector<std::string>& lines);

/// Gives an af_xdp port's interface as many queues as the port binds. `sudo` goes before each part.
std::string set_queues(const std::string& sudo, const Port& port);

/// `name` tells the files that these write from those of other remedies.
Commands set_in_service(std::string_view name, const std::vector<std::string>& settings);
Commands add_kernel_arguments(std::string_view name, const std::string& arguments);

/// Without a file, it shows the flag to start the gateway with.
Commands set_key(const std::optional<std::string>& file, const std::string& key,
                 const std::string& value);

} // namespace trunkline::checkup
