#pragma once

#include <span>
#include <string_view>

namespace trunkline::gateway::dashboard {

struct PageFile {
    std::string_view path;
    std::string_view content_type;
    std::string_view body;
};

/// The files of page/, which embed.py builds in.
std::span<const PageFile> page_files();

} // namespace trunkline::gateway::dashboard
