#pragma once

#include "base/time.hh"
#include "nic/dpdk/parse.hh"

namespace trunkline::nic::dpdk {

/// One worker's neighbour cache. Entries age only when they are used, so it needs no timer.
class Neighbours {
public:
    static constexpr std::size_t capacity = 1024;
    static constexpr Duration fresh_for = std::chrono::seconds(30);
    static constexpr Duration ask_interval = std::chrono::milliseconds(250);
    /// An aged address stays in use until this many requests have gone unanswered.
    static constexpr unsigned asks_max = 8;

    struct Answer {
        std::optional<Mac> mac;
        bool should_ask = false; // The caller sends one request.
    };

    Answer resolve(const IpAddress& ip, Time now);

    /// Any packet updates an entry, but only one that is meant for us adds one (RFC 826).
    void learn(const Discovery& heard, Time now);

private:
    static constexpr std::size_t ways = 8;

    struct Entry {
        IpAddress ip;
        std::optional<Mac> mac;
        unsigned asks = 0;
        Time ask_at = Time::min();
        Time used_at = Time::min(); // Entries that were only overheard are replaced first.
    };

    std::span<Entry, ways> set_of(const IpAddress& ip);
    Entry* find(const IpAddress& ip);
    Entry& find_or_add(const IpAddress& ip);

    std::array<Entry, capacity> entries_;
};

} // namespace trunkline::nic::dpdk
