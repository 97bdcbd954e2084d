#pragma once

#include "base/os/descriptor.hh"
#include "gateway/config/config.hh"

#include <sys/mman.h>

#include <fstream>

namespace trunkline::gateway::test {

/// What a gateway is started with.
struct Sources {
    std::optional<std::string> file_content;
    std::vector<std::string> defines;
    std::vector<std::string> environment;
};

inline LoadedConfig load(Sources sources) {
    const Descriptor file(memfd_create("config", 0));
    std::optional<std::string> path;
    if (sources.file_content) {
        path = "/proc/self/fd/" + std::to_string(file.get());
        std::ofstream(*path) << *sources.file_content;
    }
    std::vector<char*> environment(sources.environment.size() + 1);
    for (std::size_t i = 0; i < sources.environment.size(); ++i) {
        environment[i] = sources.environment[i].data();
    }
    return load_config(path, sources.defines, environment.data());
}

/// The error's message, or "accepted".
inline std::string refusal(Sources sources) {
    try {
        load(std::move(sources));
    } catch (const ConfigError& error) {
        return error.what();
    }
    return "accepted";
}

} // namespace trunkline::gateway::test
