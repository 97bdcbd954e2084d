#pragma once

#include "gateway/config/config.hh"

#include <functional>
#include <span>
#include <string_view>

namespace trunkline::ctrl {

inline constexpr unsigned workers_max = 64;

struct Key {
    std::string_view name;
    /// Empty if the key is unset by default, or its default depends on other keys.
    std::string_view default_value;
    std::string allowed;
    /// False if the value is not allowed.
    std::function<bool(Config&, std::string_view)> assign;
    /// Copies the key's value. It is null unless a reload can change the key.
    std::function<void(Config& to, const Config& from)> carry;

    bool reloads() const { return carry != nullptr; }

    /// A secret is taken exactly as given, and no message shows it.
    bool is_secret() const {
        return name.find("secret") != std::string_view::npos || name.ends_with("password") ||
               name.ends_with("service_key");
    }
};

std::span<const Key> config_keys();

/// Null if there is no such key. Both take a name in lower case.
const Key* find_key(std::string_view name);
const Key& nearest_key(std::string_view name);

} // namespace trunkline::ctrl
