#include "nic/dpdk/kernel_interface.hh"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/ethtool.h>
#include <linux/if_link.h>
#include <linux/if_vlan.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <memory>

namespace trunkline::nic::dpdk {
namespace {

bool ask_kernel(unsigned long what, void* request) {
    // It is kept, so that a process that is out of descriptors does not think an interface gone.
    static const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    return ::ioctl(socket.get(), what, request) == 0;
}

std::optional<ifreq> request_for(unsigned index) {
    ifreq request{};
    request.ifr_ifindex = static_cast<int>(index);
    return ask_kernel(SIOCGIFNAME, &request) ? std::optional(request) : std::nullopt;
}

} // namespace

std::optional<KernelInterface> KernelInterface::named(const std::string& name) {
    const unsigned index = ::if_nametoindex(name.c_str());
    return index != 0 ? std::optional(KernelInterface(index)) : std::nullopt;
}

std::optional<unsigned> KernelInterface::flags() const {
    std::optional<ifreq> request = request_for(index_);
    return request && ask_kernel(SIOCGIFFLAGS, &*request)
               ? std::optional(static_cast<unsigned short>(request->ifr_flags))
               : std::nullopt;
}

std::optional<unsigned> KernelInterface::mtu() const {
    std::optional<ifreq> request = request_for(index_);
    return request && ask_kernel(SIOCGIFMTU, &*request) ? std::optional(request->ifr_mtu)
                                                        : std::nullopt;
}

std::optional<KernelInterface> KernelInterface::vlan(std::uint16_t id) const {
    const std::unique_ptr<struct if_nameindex, void (*)(struct if_nameindex*)> all(
        ::if_nameindex(), ::if_freenameindex);
    for (const auto* each = all.get(); each != nullptr && each->if_index != 0; ++each) {
        vlan_ioctl_args tag{.cmd = GET_VLAN_VID_CMD};
        std::string_view(each->if_name).copy(tag.device1, sizeof tag.device1 - 1);
        vlan_ioctl_args parent = tag;
        parent.cmd = GET_VLAN_REALDEV_NAME_CMD;
        if (ask_kernel(SIOCGIFVLAN, &tag) && tag.u.VID == id && ask_kernel(SIOCGIFVLAN, &parent) &&
            ::if_nametoindex(parent.u.device2) == index_) {
            return KernelInterface(each->if_index);
        }
    }
    return std::nullopt;
}

bool KernelInterface::is_up() const {
    return (flags().value_or(0) & IFF_UP) != 0;
}

// The flag IFF_RUNNING can be a second late.
bool KernelInterface::has_carrier() const {
    ethtool_value link{.cmd = ETHTOOL_GLINK};
    ifreq request = request_for(index_).value_or(ifreq{});
    request.ifr_data = reinterpret_cast<char*>(&link);
    return ask_kernel(SIOCETHTOOL, &request) ? link.data != 0 : is_up();
}

Descriptor KernelInterface::join(const IpAddress& group) const {
    Descriptor socket(::socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    const ipv6_mreq membership{std::bit_cast<in6_addr>(group), index_};
    const bool has_joined = ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_JOIN_GROUP, &membership,
                                         sizeof membership) == 0;
    return has_joined ? std::move(socket) : Descriptor();
}

bool KernelInterface::has_xdp_program() const {
    std::uint32_t id = 0;
    return ::bpf_xdp_query_id(static_cast<int>(index_), XDP_FLAGS_DRV_MODE, &id) == 0 && id != 0;
}

void KernelInterface::remove_xdp_program() const {
    ::bpf_xdp_detach(static_cast<int>(index_), XDP_FLAGS_DRV_MODE, nullptr);
}

int KernelInterface::native_xdp_error() const {
    constexpr std::array<bpf_insn, 2> pass_all{
        {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = XDP_PASS}, {.code = BPF_JMP | BPF_EXIT}}};
    const int loaded = ::bpf_prog_load(BPF_PROG_TYPE_XDP, "trunkline_probe", "Apache-2.0",
                                       pass_all.data(), pass_all.size(), nullptr);
    if (loaded < 0) {
        return -loaded;
    }
    const Descriptor program(loaded);
    if (has_xdp_program()) {
        return 0;
    }
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.flags = XDP_FLAGS_DRV_MODE;
    const int linked =
        ::bpf_link_create(program.get(), static_cast<int>(index_), BPF_XDP, &options);
    if (linked < 0) {
        return -linked;
    }
    const Descriptor link(linked); // Closing it detaches the program.
    return 0;
}

} // namespace trunkline::nic::dpdk
