#include "nic/dpdk/neighbours.hh"

#include <algorithm>

namespace trunkline::nic::dpdk {

Neighbours::Answer Neighbours::resolve(std::uint32_t ip, Time now) {
    Entry& entry = find_or_add(ip);
    entry.used_at = now;
    if (now < entry.ask_at) {
        return {entry.mac, false};
    }
    entry.ask_at = now + ask_interval;
    if (entry.asks == asks_max) {
        entry.mac.reset();
    } else {
        ++entry.asks;
    }
    return {entry.mac, true};
}

void Neighbours::learn(const Arp& arp, Time now) {
    if (arp.sender_ip == 0) {
        return;
    }
    if (Entry* entry = arp.is_for_us ? &find_or_add(arp.sender_ip) : find(arp.sender_ip)) {
        entry->mac = arp.sender_mac;
        entry->asks = 0;
        entry->ask_at = now + fresh_for;
    }
}

std::span<Neighbours::Entry, Neighbours::ways> Neighbours::set_of(std::uint32_t ip) {
    const std::size_t set = ((ip * 0x9e37'79b1U) >> 16) % (capacity / ways);
    return std::span(entries_).subspan(set * ways).first<ways>();
}

Neighbours::Entry* Neighbours::find(std::uint32_t ip) {
    const auto set = set_of(ip);
    const auto found = std::ranges::find(set, ip, &Entry::ip);
    return found == set.end() ? nullptr : &*found;
}

Neighbours::Entry& Neighbours::find_or_add(std::uint32_t ip) {
    if (Entry* entry = find(ip)) {
        return *entry;
    }
    const auto worth = [](const Entry& entry) { return std::pair(entry.used_at, entry.ask_at); };
    Entry& victim = *std::ranges::min_element(set_of(ip), {}, worth);
    victim = Entry{.ip = ip};
    return victim;
}

} // namespace trunkline::nic::dpdk
