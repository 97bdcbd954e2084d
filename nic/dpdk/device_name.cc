#include "nic/dpdk/device_name.hh"

#include "base/text/ascii.hh"
#include "base/text/words.hh"

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>

namespace trunkline::nic::dpdk {
namespace {

/// Removes and returns what precedes the first `separator`.
std::string_view take_until(std::string_view& text, char separator) {
    const std::string_view field = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(field.size() + 1, text.size()));
    return trim(field);
}

std::string shape_of(std::string_view name) {
    std::string shape(name);
    std::ranges::replace_if(shape, [](unsigned char c) { return std::isxdigit(c) != 0; }, '0');
    return shape;
}

bool is_pci_address(std::string_view name) {
    const std::string shape = shape_of(name);
    // Domains behind a Volume Management Device have five digits.
    return shape == "00:00.0" || shape == "0000:00:00.0" || shape == "00000:00:00.0";
}

bool is_uuid(std::string_view name) {
    return shape_of(name) == "00000000-0000-0000-0000-000000000000";
}

DeviceKind kind_of(const std::string& name) {
    if (is_uuid(name)) {
        return DeviceKind::vmbus;
    }
    if (is_pci_address(name)) {
        return DeviceKind::pci;
    }
    if (name.starts_with("net_memif")) {
        return DeviceKind::memif;
    }
    if (name.starts_with("net_af_xdp")) {
        return DeviceKind::af_xdp;
    }
    if (name.starts_with("net_af_packet")) {
        return DeviceKind::af_packet;
    }
    if (name.starts_with("net_")) {
        return DeviceKind::other_virtual;
    }
    reject_device(
        "'" + name +
        "' is neither a PCI address, such as 0000:3b:00.0, nor a virtual device; for a kernel "
        "interface write net_af_xdp0,iface=NAME");
}

} // namespace

bool is_device_name(std::string_view name) {
    return name.starts_with("net_") || is_pci_address(name) || is_uuid(name);
}

void reject_device(const std::string& why) {
    throw std::runtime_error("dpdk_device: " + why);
}

DeviceName::DeviceName(std::string_view text)
    : name_(take_until(text, ',')), kind_(kind_of(name_)) {
    while (!text.empty()) {
        std::string_view option = take_until(text, ',');
        if (!option.empty()) {
            const std::string_view key = take_until(option, '=');
            options_.emplace_back(key, trim(option));
        }
    }
    if (kind_ == DeviceKind::memif) {
        check_memif_options();
    } else if (is_kernel_interface()) {
        check_interface_options();
    }
}

std::optional<std::string> DeviceName::option(std::string_view key) const {
    const auto found = std::ranges::find(options_, key, &decltype(options_)::value_type::first);
    return found == options_.end() ? std::nullopt : std::optional(found->second);
}

std::string DeviceName::bus_name() const {
    const bool lacks_domain = kind_ == DeviceKind::pci && std::ranges::count(name_, ':') == 1;
    return is_nic() ? (lacks_domain ? "0000:" : "") + text::lower(name_) : name_;
}

std::string DeviceName::sysfs_folder() const {
    return (kind_ == DeviceKind::pci ? "sys/bus/pci/devices/" : "sys/bus/vmbus/devices/") +
           bus_name();
}

void DeviceName::add_unless_given(std::string_view key, std::string_view value) {
    if (!option(key)) {
        options_.emplace_back(key, value);
    }
}

std::string DeviceName::text(std::string_view suffix) const {
    std::string text = bus_name() + std::string(suffix);
    for (const auto& [key, value] : options_) {
        text.append(",").append(key).append(value.empty() ? "" : "=").append(value);
    }
    return text;
}

// Given one unknown key, the driver silently ignores all the others.
void DeviceName::check_memif_options() const {
    static constexpr auto keys = std::to_array<std::string_view>(
        {"role", "socket", "socket-abstract", "id", "bsize", "rsize", "mac", "secret"});
    for (const auto& [key, value] : options_) {
        if (std::ranges::find(keys, key) == keys.end()) {
            reject_device(
                "memif option '" + key +
                "' is not one of role, socket, socket-abstract, id, bsize, rsize, mac, secret");
        }
        if (value.empty()) {
            reject_device("memif option '" + key + "' has no value");
        }
        if (std::ranges::count(options_, key, &decltype(options_)::value_type::first) > 1) {
            reject_device("memif option '" + key + "' is given twice");
        }
    }
    if (const auto role = option("role"); role && role != "server" && role != "client") {
        reject_device("role is server or client");
    }
    if (const auto abstract = option("socket-abstract");
        abstract && abstract != "yes" && abstract != "no") {
        reject_device("socket-abstract is yes or no");
    }
    if (option("socket").value_or("").size() > 106) {
        reject_device("the memif socket's name is longer than 106 bytes");
    }
}

void DeviceName::check_interface_options() const {
    if (option("iface").value_or("").empty()) {
        reject_device("name the kernel interface, as in " + name_ + ",iface=eth1");
    }
    if (option("busy_budget") == "0") {
        reject_device(
            "with busy_budget=0 the driver blocks a worker for up to a second; leave it out");
    }
}

} // namespace trunkline::nic::dpdk
