#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace trunkline::client {

template <typename Item>
std::vector<Item> split_at_commas(std::string_view list) {
    std::vector<Item> items;
    while (!list.empty()) {
        const std::string_view item = list.substr(0, list.find(','));
        items.emplace_back(item);
        list.remove_prefix(std::min(item.size() + 1, list.size()));
    }
    return items;
}

} // namespace trunkline::client
