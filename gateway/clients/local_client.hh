#pragma once

#include "gateway/host.hh"
#include "gateway/session/local_session.hh"

namespace trunkline::gateway {

/// How a service with a thread of its own uses frames. It has one subscription, which waits, and
/// can publish within the same tenant. It belongs to the thread of `loop`, and never blocks.
class LocalClient {
public:
    struct Ended {
        std::string reason;
    };

    /// A frame lasts until the next read(). One with a body over 256 KiB is only told of.
    using Item = std::variant<std::monostate, LocalChannel::Subscribed, wire::Frame,
                              LocalChannel::Oversized, dataplane::Gap, Ended>;

    /// Throws std::system_error.
    LocalClient(const Host& host, Loop& loop, dataplane::Access access, std::string topic,
                std::string selector);
    ~LocalClient();

    Item read();

    /// The fields must be valid. Frames leave at the next flush().
    void publish(const wire::FrameFields& fields, Bytes body);
    void flush();

    /// While it is, nothing more should be published.
    bool is_backed_up() const { return unsent_.size() >= 256 * kib; }

    /// Calls back when there may be more to read, or when flush() may get further.
    void wait(std::function<void()> callback);

private:
    const std::shared_ptr<LocalChannel> channel_;
    Watch watch_;
    std::size_t read_bytes_ = 0; // Of the box.
    std::vector<std::byte> unsent_;
};

} // namespace trunkline::gateway
