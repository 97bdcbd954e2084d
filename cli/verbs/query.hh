#pragma once

#include "cli/verbs/verbs.hh"

namespace trunkline::cli {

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
int query_add(const client::Options& gateway, const QueryArguments& arguments);
int query_list(const client::Options& gateway, const QueryArguments& arguments);
int query_remove(const client::Options& gateway, const QueryArguments& arguments);

} // namespace trunkline::cli
