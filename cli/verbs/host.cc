#include "cli/verbs/verbs.hh"

#include <unistd.h>

#include <filesystem>

namespace trunkline::cli {
namespace {

// The gateway's own program does the work: it has the gateway's code for settings, devices and
// links, and this one stays free of DPDK. `program` is relative to this one's folder.
void become(const char* program, const char* task, const HostArguments& arguments) {
    const std::string path = std::filesystem::read_symlink("/proc/self/exe")
                                 .replace_filename(program)
                                 .lexically_normal();
    std::vector<const char*> argv{path.c_str()};
    if (!arguments.file.empty()) {
        argv.insert(argv.end(), {"-c", arguments.file.c_str()});
    }
    for (const std::string& define : arguments.defines) {
        argv.insert(argv.end(), {"-D", define.c_str()});
    }
    for (const char* flag : {task, arguments.as_json ? "--json" : nullptr,
                             arguments.should_apply ? "--apply" : nullptr}) {
        if (flag != nullptr) {
            argv.push_back(flag);
        }
    }
    argv.push_back(nullptr);
    ::execv(path.c_str(), const_cast<char* const*>(argv.data()));
    const int error = errno;
    throw std::system_error(error, std::generic_category(), "cannot run " + path);
}

} // namespace

void doctor(const HostArguments& arguments) {
    if (arguments.as_service) {
        become("../libexec/trunkline/as-service", nullptr, arguments);
    } else {
        become("trunklined", "--doctor", arguments);
    }
}

void setup(const HostArguments& arguments) {
    become("trunklined", "--setup", arguments);
}

} // namespace trunkline::cli
