#include "gateway/config/source.hh"

#include "gateway/config/cores.hh"
#include "gateway/module.hh"

#include <sys/stat.h>

namespace trunkline::gateway {

ConfigSource::ConfigSource(std::optional<std::string> file, std::vector<std::string> defines,
                           char** environment)
    : file_(std::move(file)), defines_(std::move(defines)), environment_(environment),
      cores_(allowed_cores()), started_(file_, defines_, environment_) {}

RereadConfig ConfigSource::reread() const {
    // It would block, or seem empty and so put every key back to its default.
    if (struct stat file{}; file_ && ::stat(file_->c_str(), &file) == 0 && S_ISFIFO(file.st_mode)) {
        throw ConfigError(*file_ + " is a pipe, which cannot be read again");
    }
    GivenValues settings(file_, defines_, environment_);
    // The file must do for the next start as well.
    const bool has_tls = !resolve(settings, cores_).tls_ca.empty();
    if (has_tls != started_.has("tls_ca")) {
        throw ConfigError(std::string("tls_ca, tls_cert and tls_key are ") +
                          (has_tls ? "newly" : "no longer") + " set, which needs a restart");
    }
    std::vector<std::string> needs_restart = settings.keep_fixed(started_);
    return {{resolve(settings, cores_), settings.warnings()}, std::move(needs_restart)};
}

void carry_live_keys(Config& to, const Config& from) {
    for (const Key& key : config_keys()) {
        if (key.reloads()) {
            key.carry(to, from);
        }
    }
    for_each_module(&ModuleType::carry_section, to, from);
}

std::vector<std::string> changed_keys(const Config& before, const Config& after) {
    std::vector<std::string> changed;
    Config probe = before;
    for (const Key& key : config_keys()) {
        if (key.reloads()) {
            key.carry(probe, after);
            if (probe != before) {
                changed.emplace_back(key.name);
                key.carry(probe, before);
            }
        }
    }
    for (const ModuleType* type : module_types()) {
        if (type->carry_section != nullptr) {
            type->carry_section(probe, after);
            if (std::exchange(probe, before) != before) {
                changed.push_back(std::string("[").append(type->section).append("]"));
            }
        }
    }
    return changed;
}

} // namespace trunkline::gateway
