#pragma once

#include "base/event/loop.hh"
#include "base/memory/read_buffer.hh"
#include "base/os/socket_stream.hh"
#include "services/query/checked_query.hh"
#include "wire/client_protocol.hh"

#include <variant>

namespace trunkline::ctrl {

/// A query's end of a client's data connection: one `drop` subscription, and publishing. Unlike a
/// Connection it reads only when asked to, and holds no frame that is too large to be an event.
class StreamPort {
public:
    StreamPort(Loop& loop, Descriptor socket, const StreamAddress& input);

    struct Nothing {};
    struct Subscribed {};
    struct Message {
        std::string_view body; // Until the next read().
        unsigned depth;
    };
    struct Oversized {};
    struct Ended {
        std::string reason;
    };
    using Item = std::variant<Nothing, Subscribed, Message, Oversized, wire::GapNotice, Ended>;
    Item read();

    void publish(const StreamAddress& to, std::string_view body, unsigned depth);
    void flush();

    /// While it is, nothing more should be published.
    bool is_backed_up() const;

    /// Calls back when there may be more to read, or when it may no longer be backed up.
    void wait(const std::function<void()>& callback);

private:
    std::optional<Item> take_item();
    std::optional<Item> take_frame();
    bool fill();

    SocketStream socket_;
    Watch watch_;
    ReadBuffer input_;
    std::size_t frames_bytes_ = 0;   // What is left of a `deliver` record.
    std::size_t unwanted_bytes_ = 0; // What is left of an oversized frame.
    std::string unsent_;
};

} // namespace trunkline::ctrl
