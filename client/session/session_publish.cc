#include "client/session/session.hh"

#include "base/time.hh"

#include <poll.h>

namespace trunkline::client {

template <typename Send>
bool Session::publish_with(std::string_view topic, std::size_t body_bytes,
                           const PublishOptions& options, Time deadline, Send send) {
    Bytes head = encoder_.encode(topic, body_bytes, options, gateway_.shards);
    // A connection that ended while idle is better found now, when no frame is in doubt yet.
    if (connection_ && frames_settled_ == frames_published_) {
        take_input();
    }
    // A ring takes frames though its reader is dead or leaving, so look every few milliseconds.
    if (connection_ && coarse_clock() != polled_at_) {
        poll_gateway();
    }
    // A frame that did not leave whole cannot have arrived, so it is safe to send again. Once is
    // enough, since the frame itself may be why the gateway closes.
    for (int tries = 0; tries < 2; ++tries) {
        if (!connection_ || leaving_ != Leaving::no) {
            if (!await_connection(deadline)) {
                return false;
            }
            head = encoder_.encode(topic, body_bytes, options, gateway_.shards);
        }
        if (const Sent sent = send(head); sent != Sent::connection_lost) {
            frames_published_ += sent == Sent::whole ? 1 : 0;
            return sent == Sent::whole;
        }
    }
    throw Error(ErrorCode::connection_lost,
                "cannot publish: the connection to the gateway ended (" + loss_reason_ + ")");
}

template <typename Write>
Session::Sent Session::send_in_place(Bytes head, std::size_t body_bytes, bool more, Time deadline,
                                     const Write& write) {
    const std::size_t size = head.size() + body_bytes;
    while (connection_) {
        if (std::byte* const room = connection_->claim(size)) {
            write(MutableBytes(store(room, head), body_bytes));
            connection_->commit(size);
            if (!more) {
                connection_->send();
            }
            return Sent::whole;
        }
        if (!wait_for_room(deadline)) {
            return Sent::no_room;
        }
    }
    return Sent::connection_lost;
}

bool Session::publish(std::string_view topic, Bytes body, const PublishOptions& options,
                      Time deadline) {
    const bool is_published = publish_with(topic, body.size(), options, deadline, [&](Bytes head) {
        return connection_->takes_in_place(head.size() + body.size())
                   ? send_in_place(head, body.size(), options.more, deadline,
                                   [&](MutableBytes room) { store(room.data(), body); })
                   : send_frame(head, body, options.more, deadline);
    });
    wants_room_ = !is_published;
    if (wants_room_) {
        watch();
    }
    return is_published;
}

void Session::publish(std::string_view topic, std::size_t body_bytes, const BodyWriter& write,
                      const PublishOptions& options) {
    std::optional<MutableBytes> staged;
    publish_with(topic, body_bytes, options, never, [&](Bytes head) {
        if (!staged && connection_->takes_in_place(head.size() + body_bytes)) {
            return send_in_place(head, body_bytes, options.more, never, write);
        }
        if (!staged) {
            staged_body_.resize(std::max(staged_body_.size(), body_bytes));
            write(staged.emplace(staged_body_.data(), body_bytes));
        }
        return send_frame(head, *staged, options.more, never);
    });
}

/// False if the deadline has passed, and the connection is still there.
bool Session::wait_for_room(Time deadline) {
    waiter_->throw_if_interrupted();
    if (Clock::now() >= deadline && connection_->end_reason().empty()) {
        // Room may be waiting for frames that were held back, or for this client to read.
        connection_->send();
        take_input();
        return !connection_;
    }
    if (!take_input()) {
        connection_->wait(inbox_.is_full() ? POLLOUT : POLLIN | POLLOUT, deadline);
    }
    return true;
}

Session::Sent Session::send_frame(Bytes head, Bytes body, bool more, Time deadline) {
    const std::size_t head_bytes = head.size();
    // A gateway that has begun to gather a large frame will not wait for its end for ever.
    more = more && head_bytes + body.size() <= 32 * kib;
    try {
        do {
            if (!connection_) {
                return Sent::connection_lost;
            }
            head = connection_->write(head);
            body = head.empty() ? connection_->write(body) : body;
            if (head.empty() && body.empty() &&
                (more ? connection_->end_reason().empty() : connection_->send())) {
                return Sent::whole;
            }
        } while (wait_for_room(deadline));
    } catch (const Error&) {
        if (head.size() == head_bytes) {
            throw;
        }
        waiter_->postpone_interruption();
    }
    if (head.size() == head_bytes) {
        return Sent::no_room;
    }
    // Half a frame cannot be taken back, so the rest is kept.
    connection_->enqueue(head);
    connection_->enqueue(body);
    return Sent::whole;
}

} // namespace trunkline::client
