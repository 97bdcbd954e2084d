#include "gateway/session/transport.hh"

namespace trunkline::gateway {
namespace {

/// Half of these cost 9% of the rate of 1 KiB STOMP frames. Only a busy client touches all of them.
constexpr nic::uring::Stream::Sizes stream_sizes{.receive_bytes = 512 * kib,
                                                 .send_bytes = 272 * kib};

} // namespace

Transport::Transport(nic::uring::IoUring& uring, tls::Handover handover)
    : socket_(uring, std::move(handover.socket), stream_sizes),
      session_(std::move(handover.session)),
      top_(session_ ? static_cast<ByteStream&>(*session_) : socket_),
      early_(std::move(handover.early)) {
    if (session_) {
        session_->move_to(socket_);
    }
}

std::size_t Transport::read(MutableBytes into) {
    return early_unread_.empty() ? top_.read(into) : move_bytes(early_unread_, into);
}

} // namespace trunkline::gateway
