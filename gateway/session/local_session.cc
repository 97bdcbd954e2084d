#include "gateway/session/local_session.hh"

#include "base/overloaded.hh"
#include "gateway/session/body.hh"
#include "gateway/session/reasons.hh"

namespace trunkline::gateway {

Descriptor LocalChannel::make_signal() {
    Descriptor signal(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    require_success(bool(signal), "cannot make an eventfd");
    return signal;
}

void LocalSession::start() {
    event_.start();
    const std::string_view error =
        publisher_.enter(channel_->access.tenant_id)
            ? subscriber_.subscribe(1, {channel_->topic, channel_->selector},
                                    wire::WhenBehind::wait)
            : too_many_tenants_reason;
    if (!error.empty()) {
        close(error);
    }
}

void LocalSession::serve() {
    LocalChannel& channel = *channel_;
    const bool has_left = channel.has_client_left;
    if (channel.has_published && publish_all(channel.published)) {
        channel.has_published = false;
        ::eventfd_write(channel.client_signal.get(), 1);
    }
    if (has_left && !channel.has_published && publish_all(channel.published_last)) {
        close(closed_by_peer);
    } else if (!channel.has_delivered && fill_box()) {
        channel.has_delivered = true;
        ::eventfd_write(channel.client_signal.get(), 1);
    }
}

void LocalSession::stop() {
    publisher_.close();
    subscriber_.close();
    event_.close();
}

bool LocalSession::publish_all(Bytes frames) {
    while (published_bytes_ < frames.size()) {
        const Bytes frame =
            frames.subspan(published_bytes_, wire::Frame(&frames[published_bytes_]).size());
        if (!publish(frame)) {
            return false;
        }
        published_bytes_ += frame.size();
    }
    published_bytes_ = 0;
    return true;
}

bool LocalSession::publish(Bytes frame) {
    if (frame.size() <= wire::payload_bytes_max) {
        const MutableBytes room =
            publisher_.append(wire::Frame(frame.data()).key_hash(), frame.size());
        return !room.empty() && move_bytes(frame, room) > 0;
    }
    for (Buffer* part = has_gathered_ ? nullptr : publisher_.begin_frame(frame.size());
         part != nullptr; part = part->next.get()) {
        move_bytes(frame, {part->data, part->size});
        has_gathered_ = true;
    }
    const bool is_sent = has_gathered_ && publisher_.end_frame();
    has_gathered_ &= !is_sent;
    return is_sent;
}

// Frames are copied, so a client that is slow holds none of the worker's memory.
bool LocalSession::fill_box() {
    using dataplane::Delivery;
    LocalChannel& channel = *channel_;
    channel.delivered_bytes = 0;
    channel.news = {};
    while (channel.delivered_bytes <= LocalChannel::frame_bytes_max && channel.news.index() == 0) {
        const std::optional<Delivery> delivery = subscriber_.next();
        if (!delivery) {
            return channel.delivered_bytes > 0;
        }
        std::visit(
            Overloaded{
                [&](const Delivery::Frames& frames) { copy(frames); },
                [&](const dataplane::Gap& gap) { channel.news = gap; },
                [&](const Delivery::Confirmed&) { channel.news = LocalChannel::Subscribed{}; },
                [](Delivery::Browsed) {},
                [&](const Delivery::Refused& refused) { close(refused.reason.view()); },
            },
            delivery->item);
    }
    return true;
}

void LocalSession::copy(const dataplane::Delivery::Frames& frames) {
    static_assert(wire::payload_bytes_max <= LocalChannel::frame_bytes_max);
    LocalChannel& channel = *channel_;
    const auto& [buffer, bytes] = frames.slice;
    if (frames.bytes > LocalChannel::frame_bytes_max) { // Then it is one frame.
        channel.news = LocalChannel::Oversized{};
        return;
    }
    for (Body rest(*buffer, bytes.data() - buffer->data, frames.bytes); !rest.empty();
         rest.advance(rest.part().size())) {
        store(channel.delivered.data() + channel.delivered_bytes, Bytes(rest.part()));
        channel.delivered_bytes += rest.part().size();
    }
}

} // namespace trunkline::gateway
