#include "cli/verbs/verbs.hh"

#include <unistd.h>

#include <filesystem>

namespace trunkline::cli {

// The gateway's own program does the work: it has the gateway's code for settings, devices and
// links, and this one stays free of DPDK.
int doctor(const DoctorArguments& arguments) {
    const std::string gateway =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("trunklined");
    std::vector<const char*> argv{gateway.c_str(), "--doctor"};
    if (!arguments.file.empty()) {
        argv.insert(argv.end(), {"-c", arguments.file.c_str()});
    }
    for (const std::string& define : arguments.defines) {
        argv.insert(argv.end(), {"-D", define.c_str()});
    }
    if (arguments.as_json) {
        argv.push_back("--json");
    }
    argv.push_back(nullptr);
    ::execv(gateway.c_str(), const_cast<char* const*>(argv.data()));
    const int error = errno;
    throw std::system_error(error, std::generic_category(), "cannot run " + gateway);
}

} // namespace trunkline::cli
