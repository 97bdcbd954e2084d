#include "base/os/peer_user.hh"

#include "base/bytes.hh"
#include "base/os/descriptor.hh"

#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <vector>

namespace trunkline {
namespace {

union TcpEnd {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;

    void copy_to(__be16& port, __be32* address) const {
        port = v4.sin_port; // It has the same place in both.
        any.sa_family == AF_INET ? std::memcpy(address, &v4.sin_addr, sizeof v4.sin_addr)
                                 : std::memcpy(address, &v6.sin6_addr, sizeof v6.sin6_addr);
    }
};

std::vector<gid_t> groups_of(uid_t user) {
    std::vector<char> texts(16 * kib);
    passwd entry{};
    passwd* found = nullptr;
    if (::getpwuid_r(user, &entry, texts.data(), texts.size(), &found) != 0 || found == nullptr) {
        return {};
    }
    int count = NGROUPS_MAX;
    std::vector<gid_t> groups(count);
    ::getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count);
    groups.resize(count);
    return groups;
}

/// A file without an access control list has the one that its mode stands for.
std::vector<posix_acl_xattr_entry> acl_of(const char* path, mode_t mode) {
    std::vector<std::byte> bytes(64 * kib); // No attribute is longer.
    const ssize_t size = ::getxattr(path, "system.posix_acl_access", bytes.data(), bytes.size());
    const auto bits = [mode](unsigned shift) { return static_cast<__le16>(mode >> shift & 7U); };
    if (size < 0) {
        return {{ACL_USER_OBJ, bits(6)}, {ACL_GROUP_OBJ, bits(3)}, {ACL_OTHER, bits(0)}};
    }
    constexpr std::size_t header_bytes = sizeof(posix_acl_xattr_header);
    std::vector<posix_acl_xattr_entry> acl((size - header_bytes) / sizeof(posix_acl_xattr_entry));
    std::memcpy(acl.data(), &bytes[header_bytes], acl.size() * sizeof acl.front());
    return acl;
}

// The check of acl(5). Entries are sorted by tag, and a mode's group bits are the list's mask.
bool permits(const char* path, unsigned right, uid_t user, const std::vector<gid_t>& groups) {
    struct stat file{};
    if (::stat(path, &file) != 0) {
        return false;
    }
    bool is_in_a_group = false;
    for (const auto& [tag, rights, id] : acl_of(path, file.st_mode)) {
        const bool has_masked_right = (rights & file.st_mode >> 3U & right) != 0;
        if (tag == ACL_USER_OBJ && user == file.st_uid) {
            return (rights & right) != 0;
        }
        if (tag == ACL_USER && user == id) {
            return has_masked_right;
        }
        if ((tag == ACL_GROUP_OBJ || tag == ACL_GROUP) &&
            std::ranges::count(groups, tag == ACL_GROUP ? id : file.st_gid) > 0) {
            if (has_masked_right) {
                return true;
            }
            is_in_a_group = true;
        }
        if (tag == ACL_OTHER) {
            return !is_in_a_group && (rights & right) != 0;
        }
    }
    return false;
}

} // namespace

std::optional<uid_t> loopback_peer_user(int socket) {
    TcpEnd ours{};
    TcpEnd theirs{};
    socklen_t our_size = sizeof ours;
    socklen_t their_size = sizeof theirs;
    if (::getsockname(socket, &ours.any, &our_size) != 0 ||
        ::getpeername(socket, &theirs.any, &their_size) != 0) {
        return std::nullopt;
    }
    struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
              {static_cast<std::uint8_t>(ours.any.sa_family), IPPROTO_TCP}};
    inet_diag_sockid& id = request.body.id;
    theirs.copy_to(id.idiag_sport, id.idiag_src);
    ours.copy_to(id.idiag_dport, id.idiag_dst);
    id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

    // The kernel has answered by the time that send() returns.
    struct {
        nlmsghdr header;
        inet_diag_msg body;
    } answer{};
    const Descriptor kernel(
        ::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
    if (::send(kernel.get(), &request, sizeof request, 0) < 0 ||
        ::recv(kernel.get(), &answer, sizeof answer, 0) != sizeof answer ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
        return std::nullopt;
    }
    // A closed socket has no inode, and shows as root's. Without a match, the kernel gives a
    // listener on that port, which could be anyone's.
    return answer.body.idiag_inode != 0 && answer.body.id.idiag_dport == id.idiag_dport
               ? std::optional(answer.body.idiag_uid)
               : std::nullopt;
}

bool is_owner(uid_t user) {
    return user == 0 || user == ::geteuid();
}

bool may_connect(uid_t user, const std::filesystem::path& socket) {
    if (is_owner(user)) {
        return true;
    }
    const std::vector<gid_t> groups = groups_of(user);
    std::error_code error;
    std::filesystem::path path = std::filesystem::canonical(socket, error);
    bool may = !error && permits(path.c_str(), ACL_WRITE, user, groups);
    while (may && path.has_relative_path()) {
        path = path.parent_path();
        may = permits(path.c_str(), ACL_EXECUTE, user, groups);
    }
    return may;
}

} // namespace trunkline
