#pragma once

#include "base/address.hh"
#include "base/os/descriptor.hh"

namespace trunkline::nic::dpdk {

/// A network interface that stays under the kernel's driver while a port uses it. One that is
/// removed and returns is another, though it has the same name.
class KernelInterface {
public:
    explicit KernelInterface(unsigned index) : index_(index) {}
    static std::optional<KernelInterface> named(const std::string& name);

    unsigned index() const { return index_; }
    bool exists() const { return flags().has_value(); }
    bool is_up() const;
    bool has_carrier() const;
    std::optional<unsigned> mtu() const;

    /// The kernel's own interface for that VLAN on this one, if it has one.
    std::optional<KernelInterface> vlan(std::uint16_t id) const;

    /// The NIC takes the IPv6 group's frames for as long as the descriptor is open.
    Descriptor join(const IpAddress& group) const;

    bool has_xdp_program() const;
    void remove_xdp_program() const;

    /// The errno that keeps this process from running XDP in the driver, or 0. Unless a program is
    /// there already, it attaches one for a moment, which makes some NICs restart their link.
    int native_xdp_error() const;

private:
    std::optional<unsigned> flags() const;

    unsigned index_;
};

} // namespace trunkline::nic::dpdk
