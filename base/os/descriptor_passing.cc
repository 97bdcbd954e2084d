#include "base/os/descriptor_passing.hh"

#include <sys/socket.h>

namespace trunkline {
namespace {

/// Room for exactly one, so that the kernel closes any more.
struct OneDescriptor {
    std::size_t size; // As a cmsghdr, which cannot be a member.
    int level;
    int type;
    int fd;
};
static_assert(offsetof(OneDescriptor, fd) == CMSG_LEN(0));

msghdr message_of(iovec& part, OneDescriptor& rights) {
    return {.msg_iov = &part,
            .msg_iovlen = 1,
            .msg_control = &rights,
            .msg_controllen = CMSG_LEN(sizeof rights.fd)};
}

} // namespace

bool send_with_descriptor(int socket, Bytes bytes, int fd) {
    iovec part{const_cast<std::byte*>(bytes.data()), bytes.size()};
    OneDescriptor rights{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS, fd};
    const msghdr message = message_of(part, rights);
    return ::sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

Descriptor peek_with_descriptor(int socket, MutableBytes into) {
    iovec part{into.data(), into.size()};
    OneDescriptor rights{};
    msghdr message = message_of(part, rights);
    const bool has_come =
        ::recvmsg(socket, &message, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC) > 0;
    return Descriptor(has_come && rights.type == SCM_RIGHTS ? rights.fd : -1);
}

} // namespace trunkline
