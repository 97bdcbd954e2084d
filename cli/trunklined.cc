#include "base/os/standard_streams.hh"
#include "cli/doctor/checkup.hh"
#include "gateway/config/credentials.hh"
#include "gateway/config/source.hh"
#include "gateway/gateway.hh"
#include "gateway/startup.hh"

#include <getopt.h>
#include <unistd.h>

#include <array>
#include <iostream>

namespace {

using namespace trunkline;

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

constexpr std::string_view usage =
    R"(Usage: trunklined [-c FILE] [-Dkey=value]... [--check [--print]]

Runs a Trunkline gateway in the foreground. SIGTERM or SIGINT drains and stops it, and a
second one stops it at once. SIGHUP reloads the file and the certificates.

  -c, --config FILE  An INI file, with the keys under [general]
  -Dkey=value        Sets a key. It beats CRESCO_<key> in the environment, which beats the file
      --check        Checks the settings and certificates, and exits; a warning fails it
      --print        With --check, prints each value as it was read, and from where
      --doctor       Checks the host and the peers too, and exits; `trunkline doctor` runs this
      --json         With --doctor, prints one object
      --setup        Prints the commands that set up the DPDK ports; `trunkline setup` runs this
      --apply        With --setup, runs them
      --version      Prints the version
  -h, --help         Prints this
)";

struct Flags {
    std::optional<std::string> file;
    std::vector<std::string> defines;
    bool only_check = false;
    bool should_print = false;
    bool only_examine = false;
    bool as_json = false;
    bool only_set_up = false;
    bool should_apply = false;
};

int run(const Flags& flags) {
    if (flags.only_examine) {
        return checkup::run(flags.file, flags.defines, flags.as_json) ? 0 : exit_failure;
    }
    if (flags.only_set_up) {
        checkup::set_up(flags.file, flags.defines, flags.should_apply);
        return 0;
    }
    const gateway::ConfigSource source(flags.file, flags.defines, environ);
    if (flags.should_print) {
        std::cout << source.listing() << std::flush;
    }
    gateway::LoadedConfig loaded = source.at_start();
    for (const std::string& warning : loaded.warnings) {
        std::cerr << "trunklined: warning: " << warning << '\n';
    }
    if (!flags.only_check) {
        gateway::Gateway(std::move(loaded.config), &source).run();
        return 0;
    }
    gateway::check(loaded.config);
    if (const std::string fault = gateway::load_credentials(loaded.config).own_fault(loaded.config);
        !fault.empty()) {
        throw std::runtime_error(fault);
    }
    if (!loaded.warnings.empty()) {
        return exit_failure;
    }
    std::cout << "The settings are valid.\n";
    return 0;
}

/// What is wrong with these flags together, or nothing.
std::string_view mismatch_in(const Flags& flags) {
    if (flags.as_json && !flags.only_examine) {
        return "--json needs --doctor";
    }
    if (flags.should_print && !flags.only_check) {
        return "--print needs --check";
    }
    return flags.should_apply && !flags.only_set_up ? "--apply needs --setup" : "";
}

} // namespace

int main(int argc, char** argv) try {
    reserve_standard_streams();
    gateway::prepare_process();
    constexpr std::array<option, 10> options{{{"config", required_argument, nullptr, 'c'},
                                              {"check", no_argument, nullptr, 'k'},
                                              {"print", no_argument, nullptr, 'p'},
                                              {"doctor", no_argument, nullptr, 'd'},
                                              {"json", no_argument, nullptr, 'j'},
                                              {"setup", no_argument, nullptr, 's'},
                                              {"apply", no_argument, nullptr, 'a'},
                                              {"version", no_argument, nullptr, 'v'},
                                              {"help", no_argument, nullptr, 'h'}}};
    Flags flags;
    for (int flag = 0;
         (flag = ::getopt_long(argc, argv, "c:D:h", options.data(), nullptr)) != -1;) {
        switch (flag) {
        case 'c':
            flags.file = optarg;
            break;
        case 'D':
            flags.defines.emplace_back(optarg);
            break;
        case 'k':
            flags.only_check = true;
            break;
        case 'p':
            flags.should_print = true;
            break;
        case 'd':
            flags.only_examine = true;
            break;
        case 'j':
            flags.as_json = true;
            break;
        case 's':
            flags.only_set_up = true;
            break;
        case 'a':
            flags.should_apply = true;
            break;
        case 'v':
            std::cout << "trunklined " TRUNKLINE_VERSION "\n";
            return 0;
        case 'h':
            std::cout << usage;
            return 0;
        default:
            std::cerr << usage;
            return exit_usage;
        }
    }
    if (optind < argc) {
        std::cerr << "trunklined: unexpected argument " << argv[optind] << '\n' << usage;
        return exit_usage;
    }
    if (const std::string_view mismatch = mismatch_in(flags); !mismatch.empty()) {
        std::cerr << "trunklined: " << mismatch << '\n';
        return exit_usage;
    }
    return run(flags);
} catch (const std::exception& error) {
    std::cerr << "trunklined: " << error.what() << '\n';
    return exit_failure;
}
