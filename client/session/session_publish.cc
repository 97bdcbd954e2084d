#include "client/session/session.hh"

#include "base/time.hh"

#include <poll.h>

namespace trunkline::client {

/// `send(head)` is false if the connection was lost first.
template <typename Send>
void Session::publish_with(std::string_view topic, std::size_t body_bytes,
                           const PublishOptions& options, Send send) {
    Bytes head = encoder_.encode(topic, body_bytes, options, gateway_.shards);
    // A connection that ended while idle is better found now, when no frame is in doubt yet.
    if (connection_ && frames_settled_ == frames_published_) {
        take_input();
    }
    // A ring takes frames though its reader is dead or leaving, so look every few milliseconds.
    if (connection_ && coarse_clock() != polled_at_) {
        poll_gateway();
    }
    if (leaving_ != Leaving::no) {
        await_farewell(never);
    }
    // A frame that did not leave whole cannot have arrived, so it is safe to send again. Once is
    // enough, since the frame itself may be why the gateway closes.
    for (int attempt = 0; attempt < 2; ++attempt) {
        while (!connection_) {
            reconnect(never);
            head = encoder_.encode(topic, body_bytes, options, gateway_.shards);
        }
        if (send(head)) {
            ++frames_published_;
            return;
        }
    }
    throw Error(ErrorCode::connection_lost,
                "cannot publish: the connection to the gateway ended (" + loss_reason_ + ")");
}

template <typename Write>
bool Session::send_in_place(Bytes head, std::size_t body_bytes, bool more, const Write& write) {
    const std::size_t size = head.size() + body_bytes;
    while (connection_) {
        if (std::byte* const room = connection_->claim(size)) {
            write(MutableBytes(store(room, head), body_bytes));
            connection_->commit(size);
            if (!more) {
                connection_->send();
            }
            return true;
        }
        wait_for_room();
    }
    return false;
}

void Session::publish(std::string_view topic, Bytes body, const PublishOptions& options) {
    publish_with(topic, body.size(), options, [&](Bytes head) {
        return connection_->takes_in_place(head.size() + body.size())
                   ? send_in_place(head, body.size(), options.more,
                                   [&](MutableBytes room) { store(room.data(), body); })
                   : send_frame(head, body, options.more);
    });
}

void Session::publish(std::string_view topic, std::size_t body_bytes, const BodyWriter& write,
                      const PublishOptions& options) {
    std::optional<MutableBytes> staged;
    publish_with(topic, body_bytes, options, [&](Bytes head) {
        if (!staged && connection_->takes_in_place(head.size() + body_bytes)) {
            return send_in_place(head, body_bytes, options.more, write);
        }
        if (!staged) {
            staged_body_.resize(std::max(staged_body_.size(), body_bytes));
            write(staged.emplace(staged_body_.data(), body_bytes));
        }
        return send_frame(head, *staged, options.more);
    });
}

void Session::wait_for_room() {
    waiter_->throw_if_interrupted();
    if (!take_input()) {
        connection_->wait(inbox_.is_full() ? POLLOUT : POLLIN | POLLOUT, never);
    }
}

bool Session::send_frame(Bytes head, Bytes body, bool more) {
    const std::size_t head_bytes = head.size();
    // A gateway that has begun to gather a large frame will not wait for its end for ever.
    more = more && head_bytes + body.size() <= 32 * kib;
    try {
        while (connection_) {
            head = connection_->write(head);
            body = head.empty() ? connection_->write(body) : body;
            if (head.empty() && body.empty() &&
                (more ? connection_->end_reason().empty() : connection_->send())) {
                return true;
            }
            wait_for_room();
        }
        return false;
    } catch (const Error&) {
        if (head.size() == head_bytes) {
            throw;
        }
        // Half a frame cannot be taken back. Keep the rest, and interrupt the next wait instead.
        connection_->enqueue(head);
        connection_->enqueue(body);
        waiter_->interrupt();
        return true;
    }
}

} // namespace trunkline::client
