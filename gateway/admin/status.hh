#pragma once

#include "ctrl/status.hh"
#include "gateway/module.hh"

namespace trunkline::gateway {

struct Status : ctrl::Status {
    struct Subscription {
        std::string client;
        std::string topic;
        bool drops;
        std::size_t behind_bytes = 0;
        bool is_slowing = false;
        std::string tenant; // The client's.
        std::string selector;
        std::string pattern;
    };
    Duration uptime{};
    std::vector<unsigned> clients_by_worker;
    bool is_draining = false;
    std::vector<Subscription> subscriptions;
    std::vector<Reporter> reporters;
};

} // namespace trunkline::gateway
