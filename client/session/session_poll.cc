// The part of a Session that lets an event loop do its waiting.
//
// A call that comes back with nothing ends in watch(), which makes the descriptor readable exactly
// when another try is worth while. Every other call just makes it readable, which is cheap.

#include "client/session/session.hh"

#include <poll.h>

namespace trunkline::client {

int Session::descriptor() {
    if (!poller_) {
        poller_.emplace().set_ready(true);
    }
    return poller_->fd();
}

void Session::process() {
    wants_events_ = wants_room_ = false;
    for (Session* session : {this, control_.get()}) {
        if (session != nullptr && session->connection_) {
            session->send_pending();
            if (session->is_listening()) {
                session->take_input();
            }
        }
    }
    watch();
}

/// Frames that nobody waits for stay with the gateway, so that a slow subscriber slows publishers.
bool Session::is_listening() const {
    return wants_events() || wants_room_ || is_asking() ||
           (&owner_ == this && !inbox_.has_events());
}

bool Session::wants_events() const {
    return owner_.wants_events_ && (&owner_ == this || agent_ || inbox_.has_events());
}

bool Session::is_asking() const {
    return std::ranges::any_of(owner_.started_, [this](const auto& started) {
        return started.second.exchange.session == this;
    });
}

Poller::Slot Session::slot() const {
    return &owner_ == this ? Poller::Slot::first_connection : Poller::Slot::second_connection;
}

void Session::watch() {
    if (!poller_) {
        return;
    }
    Time wake_at = never;
    bool is_ready = false;
    for (Session* session : {this, control_.get()}) {
        is_ready |= session != nullptr && session->watch_connection(*poller_, wake_at);
    }
    for (const auto& [id, started] : started_) {
        is_ready |= started.changes_seen != started.exchange.session->changes_;
        wake_at = std::min(wake_at, started.exchange.deadline);
    }
    poller_->wake_at(wake_at);
    poller_->set_ready(is_ready);
}

/// True if there is something to do at once.
bool Session::watch_connection(Poller& poller, Time& wake_at) {
    const bool has_events = wants_events() && inbox_.has_events();
    if (!connection_) {
        if (wants_events() || wants_room_ || is_asking()) {
            wake_at = std::min({wake_at, next_attempt_at_, give_up_at_.value_or(Time{})});
        }
        return has_events;
    }
    send_pending();
    if (!connection_->end_reason().empty()) {
        poller.watch(slot(), connection_->fd(), 0);
        return has_events || is_listening();
    }
    const bool wants_input = is_listening() && may_read();
    const bool wants_room = wants_room_ && leaving_ == Leaving::no;
    const std::optional<short> events = connection_->prepare_to_wait(
        static_cast<short>((wants_input ? POLLIN : 0) | (wants_room ? POLLOUT : 0)));
    if (events) {
        poller.watch(slot(), connection_->fd(), *events);
    }
    // TLS and the rings can hold input that the socket does not show, until a read finds none.
    return has_events || !events || (wants_input && !is_read_out_);
}

} // namespace trunkline::client
