#include "tests/fuzz/targets.hh"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace trunkline::fuzz {
namespace {

const std::map<std::string, bool (*)(std::string_view)> all_targets{
    {"client", client},       {"config", config},     {"lane", lane},       {"native", native},
    {"openwire", openwire},   {"packets", packets},   {"query", query},     {"reliable", reliable},
    {"requests", requests},   {"selector", selector}, {"stomp", stomp},     {"segment", segment},
    {"websocket", websocket}, {"records", records},   {"sealing", sealing}, {"mesh", mesh}};

/// Each lies in a folder that has its target's name.
std::vector<std::filesystem::path> inputs_in(const char* folder) {
    std::vector<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(
             std::filesystem::path(std::getenv("FUZZ_DIR")) / folder)) {
        if (entry.is_regular_file()) {
            files.push_back(entry.path());
        }
    }
    return files;
}

bool replay(const std::filesystem::path& file) {
    std::fprintf(stderr, "%s\n", file.c_str()); // A broken promise aborts.
    std::ostringstream input;
    input << std::ifstream(file, std::ios::binary).rdbuf();
    return all_targets.at(file.parent_path().filename())(input.view());
}

// A seed that a change of format has left behind would hold the fuzzer at the first check.
TEST(Replay, EachTargetHasSeedsAndAcceptsThem) {
    auto unseeded = all_targets;
    for (const std::filesystem::path& seed : inputs_in("seeds")) {
        EXPECT_TRUE(replay(seed)) << seed;
        unseeded.erase(seed.parent_path().filename());
    }
    EXPECT_TRUE(unseeded.empty());
}

TEST(Replay, NoFindingHasComeBack) {
    for (const std::filesystem::path& finding : inputs_in("findings")) {
        EXPECT_NO_THROW(replay(finding)) << finding;
    }
}

} // namespace
} // namespace trunkline::fuzz
