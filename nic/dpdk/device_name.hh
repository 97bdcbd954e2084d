#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace trunkline::nic::dpdk {

enum class DeviceKind : std::uint8_t { pci, vmbus, memif, af_xdp, af_packet, other_virtual };

/// A PCI address, the UUID of a VMBus device, or the name of a virtual device.
bool is_device_name(std::string_view name);

/// Throws std::runtime_error, naming the key.
[[noreturn]] void reject_device(const std::string& why);

/// The value of dpdk_device, taken apart: `name[,key=value]...`.
class DeviceName {
public:
    /// Throws std::runtime_error.
    explicit DeviceName(std::string_view text);

    DeviceKind kind() const { return kind_; }
    const std::string& name() const { return name_; }
    std::optional<std::string> option(std::string_view key) const;

    /// Whether it is hardware, or a hypervisor's, and not one of DPDK's virtual devices.
    bool is_nic() const { return kind_ == DeviceKind::pci || kind_ == DeviceKind::vmbus; }

    /// The name as its bus spells it: in lower case, and with the PCI domain.
    std::string bus_name() const;
    /// A NIC's, without the first slash.
    std::string sysfs_folder() const;

    /// Whether the device is a kernel interface that stays under its own driver.
    bool is_kernel_interface() const {
        return kind_ == DeviceKind::af_xdp || kind_ == DeviceKind::af_packet;
    }

    void add_unless_given(std::string_view key, std::string_view value);

    /// As DPDK takes it. `suffix` goes on the name, to make a second device of the same kind.
    std::string text(std::string_view suffix = {}) const;

private:
    void check_memif_options() const;
    void check_interface_options() const;

    std::string name_;
    DeviceKind kind_;
    std::vector<std::pair<std::string, std::string>> options_;
};

} // namespace trunkline::nic::dpdk
