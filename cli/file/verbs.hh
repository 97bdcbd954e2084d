#pragma once

#include "cli/verbs/verbs.hh"

namespace trunkline::cli::file {

/// A receiver's name as an agent, unless it has chosen another or has a certificate.
inline constexpr std::string_view receiver_name_default = "files";

struct SendArguments {
    std::vector<std::string> paths;
    std::string to;
    std::optional<std::string> name;
    std::string hash = "sha256";
    std::int64_t wait_ms = 2000;
    std::int64_t timeout_ms = 60'000;
    bool as_json = false;
};
int send(const client::Options& gateway, const SendArguments& arguments);

struct ReceiveArguments {
    std::string dir = ".";
    std::string name;
    bool overwrite = false;
    std::int64_t count = 0;
    /// Half of what a gateway lets a subscriber fall behind by default.
    std::int64_t window_mib = 16;
    bool as_json = false;
};
int receive(const client::Options& gateway, const ReceiveArguments& arguments);

} // namespace trunkline::cli::file
