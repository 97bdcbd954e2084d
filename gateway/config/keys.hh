#pragma once

#include "gateway/config/syntax.hh"

#include <functional>
#include <span>
#include <string_view>

namespace trunkline::gateway {

inline constexpr unsigned workers_max = 64;

struct Key {
    std::string_view name;
    /// Empty if the key is unset by default, or its default depends on other keys.
    std::string_view default_value;
    std::string allowed;
    /// False if the value is not allowed. An empty one unsets a key that has no fixed default.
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

/// The struct that a key is a member of: the gateway's own, or a module's.
template <typename Part>
auto& part_of(auto& config) {
    if constexpr (std::is_base_of_v<Part, Config>) {
        return config;
    } else {
        return config.template of<Part>();
    }
}

/// A key whose value `store(Part&, T)` keeps.
template <typename Part, typename T>
Key stored_key(std::string_view name, std::string_view default_value, syntax::Syntax<T> syntax,
               auto store) {
    return {name, default_value, std::move(syntax.allowed),
            [=, parse = std::move(syntax.parse)](Config& config, std::string_view text) {
                Part& part = part_of<Part>(config);
                const std::optional<T> value = text.empty() ? std::nullopt : parse(text);
                if (value) {
                    store(part, *value);
                }
                return text.empty() ? default_value.empty() : value.has_value();
            }};
}

/// Name `Named` only for a member that a module's struct has from its base.
template <typename Named = void, typename Owner, typename Member, typename T>
Key key(std::string_view name, Member Owner::* member, std::string_view default_value,
        syntax::Syntax<T> syntax) {
    using Part = std::conditional_t<std::is_void_v<Named>, Owner, Named>;
    return stored_key<Part>(name, default_value, std::move(syntax),
                            [member](Part& part, const T& value) { part.*member = value; });
}

/// A key that a reload changes. Host says which threads may then read its member.
template <typename Part, typename Member, typename T>
Key live(std::string_view name, Member Part::* member, std::string_view default_value,
         syntax::Syntax<T> syntax) {
    Key made = key(name, member, default_value, std::move(syntax));
    made.carry = [member](Config& to, const Config& from) {
        part_of<Part>(to).*member = part_of<Part>(from).*member;
    };
    return made;
}

template <typename Part>
Key interface_key(std::string_view name, IpAddress Part::* ip, std::uint8_t Part::* prefix_length) {
    return stored_key<Part>(name, "", syntax::interface_address(), [=](Part& part, auto address) {
        part.*ip = address.ip;
        part.*prefix_length = address.prefix_length;
    });
}

/// The gateway's own, and its modules'.
std::span<const Key> config_keys();

/// Null if there is no such key. It takes a name in lower case.
const Key* find_key(std::string_view name);

} // namespace trunkline::gateway
