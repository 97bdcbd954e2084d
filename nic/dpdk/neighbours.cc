#include "nic/dpdk/neighbours.hh"

#include <algorithm>

namespace trunkline::nic::dpdk {

Neighbours::Answer Neighbours::resolve(const IpAddress& ip, Time now) {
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

void Neighbours::learn(const Discovery& heard, Time now) {
    if (heard.sender_ip.is_unspecified()) {
        return;
    }
    if (Entry* entry = heard.is_for_us ? &find_or_add(heard.sender_ip) : find(heard.sender_ip)) {
        entry->mac = heard.sender_mac;
        entry->asks = 0;
        entry->ask_at = now + fresh_for;
    }
}

std::span<Neighbours::Entry, Neighbours::ways> Neighbours::set_of(const IpAddress& ip) {
    const auto words = std::bit_cast<std::array<std::uint32_t, 4>>(ip);
    const std::uint32_t mixed = __builtin_bswap32(words[0] ^ words[1] ^ words[2] ^ words[3]);
    const std::size_t set = ((mixed * 0x9e37'79b1U) >> 16) % (capacity / ways);
    return std::span(entries_).subspan(set * ways).first<ways>();
}

Neighbours::Entry* Neighbours::find(const IpAddress& ip) {
    const auto set = set_of(ip);
    const auto found = std::ranges::find(set, ip, &Entry::ip);
    return found == set.end() ? nullptr : &*found;
}

Neighbours::Entry& Neighbours::find_or_add(const IpAddress& ip) {
    if (Entry* entry = find(ip)) {
        return *entry;
    }
    const auto worth = [](const Entry& entry) { return std::pair(entry.used_at, entry.ask_at); };
    Entry& victim = *std::ranges::min_element(set_of(ip), {}, worth);
    victim = Entry{.ip = ip};
    return victim;
}

} // namespace trunkline::nic::dpdk
