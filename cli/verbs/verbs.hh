#pragma once

// The verbs of `trunkline`. They throw std::invalid_argument for wrong usage, and anything else for
// a failure. One that reports its own failures returns the exit status.

#include "base/os/descriptor.hh"
#include "tls/authority.hh"

#include <trunkline/files.hh>

#include <cstdio>
#include <iostream>

namespace trunkline::cli {

inline constexpr int exit_success = 0;
inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;

/// For "-" it reads standard input, to one byte past `bytes_max` so that the caller sees too much.
inline std::string text_or_input(std::string text, std::size_t bytes_max) {
    if (text == "-") {
        text.resize(bytes_max + 1);
        text.resize(std::cin.read(text.data(), std::ssize(text)).gcount());
        require_success(std::ferror(stdin) == 0, "cannot read the input");
    }
    return text;
}

void cert_init(const std::string& dir, int days);
void cert_issue(const std::string& dir, const tls::CertificateRequest& request);

struct RevokeArguments {
    std::vector<std::string> files;
    tls::Identity node; // Its agent is empty if none is named.
    int days = tls::certificate_days_default;
};
void cert_revoke(const std::string& dir, RevokeArguments arguments);

struct HostArguments {
    std::string file;
    std::vector<std::string> defines;
    bool as_json = false;
    bool as_service = false;
    bool should_apply = false;
};
// Both become another program, or throw.
void doctor(const HostArguments& arguments);
void setup(const HostArguments& arguments);

struct PubArguments {
    std::string topic;
    std::size_t chunk_bytes = 0; // 0 cuts the input into lines.
    bool whole = false;
    bool is_stored_enough = false;
    bool is_for_queue = false;
    bool is_reply = false; // `topic` is then a frame's JMSReplyTo.
    bool is_transaction = false;
    bool is_request = false;
    client::Timeout reply_timeout = std::chrono::seconds(30);
    std::optional<std::string> key;
    std::vector<std::string> properties;
    client::PublishOptions options;
};
void pub(const client::Options& gateway, const PubArguments& arguments);

struct ExplainArguments {
    std::string topic;
    std::string node; // Empty for the gateway that is connected to.
    std::string body; // "-" is standard input.
    std::optional<std::string> key;
    std::vector<std::string> properties;
    client::PublishOptions options;
    bool is_for_queue = false;
    bool is_untyped = false;
    bool as_json = false;
};
void explain(const client::Options& gateway, const ExplainArguments& arguments);

/// A `count` or `bytes` of 0 is no limit.
struct SubArguments {
    std::string topic;
    bool raw = false;
    bool as_json = false;
    bool drop = false;
    std::string durable_name;
    bool is_of_queue = false;
    bool browses = false;
    client::QueueOptions queue;
    client::SubscribeOptions options;
    std::int64_t count = 0;
    std::int64_t bytes = 0;
    client::Timeout silence_max = client::forever;
};
int sub(const client::Options& gateway, const SubArguments& arguments);

struct FileSendArguments {
    std::vector<std::string> paths;
    std::string to;
    std::optional<std::string> name;
    client::FileSenderOptions options;
    bool as_json = false;
};
int file_send(const client::Options& gateway, const FileSendArguments& arguments);

struct FileReceiveArguments {
    std::string dir = ".";
    std::string name;
    client::FileReceiverOptions options;
    std::uint64_t window_mib = options.window_bytes >> 20U;
    bool as_json = false;
};
int file_receive(const client::Options& gateway, const FileReceiveArguments& arguments);

struct SelectorArguments {
    std::string expression;
    std::string properties = "{}";
    int priority = client::PublishOptions{}.priority;
    bool as_json = false;
};
int try_selector(const SelectorArguments& arguments);

struct QueryArguments {
    std::string node; // Empty for the gateway that is connected to.
    std::string tenant;
    std::string id;
    std::string query; // "-" is standard input.
    std::string input;
    std::string topic;
    std::string output_topic;
    bool as_json = false;
};
void query_add(const client::Options& gateway, const QueryArguments& arguments);
void query_list(const client::Options& gateway, const QueryArguments& arguments);
void query_remove(const client::Options& gateway, const QueryArguments& arguments);

struct StoreArguments {
    std::string node; // Empty for the gateway that is connected to.
    std::string tenant;
    std::string name;
    bool as_json = false;
};
void store_list(const client::Options& gateway, const StoreArguments& arguments);
void store_remove(const client::Options& gateway, const StoreArguments& arguments);
void forget(const client::Options& gateway, const std::string& node);

void status(const client::Options& gateway, bool as_json);
void routes(const client::Options& gateway, bool as_json);
void reload(const client::Options& gateway, bool as_json);

struct TopArguments {
    std::int64_t count = 0; // 0 is no limit.
    client::Timeout interval{1000};
    bool as_json = false;
};
void top(const client::Options& gateway, const TopArguments& arguments);

struct PingArguments {
    std::string node;
    std::int64_t count = 4;
    client::Timeout interval{1000};
    bool as_json = false;
};
int ping(const client::Options& gateway, const PingArguments& arguments);

struct RpcArguments {
    std::string node;
    std::string action;
    std::string payload; // "-" is standard input.
    client::CallOptions options;
    bool is_one_way = false;
    bool as_json = false;
};
void rpc(const client::Options& gateway, const RpcArguments& arguments);

struct ServeArguments {
    std::string name;
    std::int64_t count = 0;
};
void serve(const client::Options& gateway, const ServeArguments& arguments);

struct TunnelArguments {
    std::string id;
    std::string listen;
    std::string via;
    std::string to;
};
void tunnel_add(const client::Options& gateway, const TunnelArguments& arguments);
void tunnel_remove(const client::Options& gateway, const std::string& id);
void tunnel_list(const client::Options& gateway, bool as_json);

} // namespace trunkline::cli
