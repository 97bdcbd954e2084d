#include "dataplane/queue/prefetch.hh"

#include "dataplane/deliver/subscriber.hh"
#include "dataplane/queue/dealing.hh"

namespace trunkline::dataplane {
namespace {

using NoteKind = wire::Note::Kind;

/// What may be on its way to one consumer, or wait here for it. One frame can be larger.
constexpr std::size_t prefetch_bytes_max = 4 * mib;
/// Of a client that opens its window without settling, as in a transaction.
constexpr std::size_t unsettled_max = 262144;
constexpr Duration poll_patience = std::chrono::seconds(5);

} // namespace

Prefetch::Prefetch(Context& context, Exchange& exchange, Subscription& subscription)
    : Job(context.scheduler), context_(context), exchange_(exchange), subscription_(subscription),
      taking_(subscription.terms.taking), tenant_(subscription.terms.tenant),
      sessions_(context.memory.nodes()), dealt_(context.memory.nodes()),
      unsettled_(context.memory.nodes()), polled_(context.memory.nodes()),
      newest_(context.memory.nodes()) {}

/// How many more frames the client takes now.
std::uint64_t Prefetch::allowance() const {
    const std::uint64_t window =
        subscription_.limit == UINT64_MAX ? taking_.prefetch : unsettled_max;
    return subscription_.subscriber.is_sealed()
               ? 0
               : std::min({subscription_.allowance(), std::uint64_t{wire::prefetch_max},
                           window - std::min<std::uint64_t>(window, unsettled_.size())});
}

void Prefetch::send(SessionKey key, std::int32_t route, NoteKind kind, std::uint64_t count,
                    std::uint64_t bytes) {
    exchange_.send(tenant_, key.first,
                   {.kind = kind,
                    .consumer = {context_.worker, subscription_.terms.number},
                    .session = key.second,
                    .count = count,
                    .bytes = bytes,
                    .tickets = {.route = route}});
}

/// Null, after telling its owner, for one that we have ended.
Prefetch::Session* Prefetch::session_for(SessionKey key, std::int32_t route,
                                         std::uint64_t dealt_before) {
    if (const auto found = sessions_.find(key); found != sessions_.end()) {
        return &found->second;
    }
    if (dealt_before > 0 || stage_ >= Stage::ending) {
        send(key, route, NoteKind::close, dealt_before);
        return nullptr;
    }
    const Destination* const owner = context_.table->find(key.first);
    return &sessions_
                .emplace(
                    key,
                    Session{route,
                            hash_of((owner != nullptr ? owner->name : context_.table->self).view()),
                            first_credit_of(taking_), first_credit_bytes})
                .first->second;
}

void Prefetch::on_deal(wire::RunId from, const Batch& batch, Stretch one, const wire::Deal& deal) {
    const SessionKey key{from, deal.session};
    Session* const session =
        session_for(key, batch.frame_at(one.offset).key_hash(), deal.sequence - 1);
    if (session == nullptr || deal.sequence != session->received + 1) {
        return; // It left before its owner heard that we had no room.
    }
    wake();
    if (taking_.settles() && dealt_.size() >= allowance()) {
        session->granted = session->received;
        session->granted_bytes = session->received_bytes;
        return send(key, session->route, NoteKind::revoke, session->received,
                    session->received_bytes);
    }
    session->granted = std::max(session->granted, ++session->received);
    session->received_bytes += one.bytes;
    const bool is_shared = !dealt_.empty() && dealt_.back().buffer == batch.buffer;
    Dealt dealt{key, deal, batch.buffer, one.offset, is_shared ? 0 : batch.memory_bytes()};
    if (taking_.role == wire::Taking::Role::retroactive) {
        return keep_newest(std::move(dealt));
    }
    dealt_bytes_ += dealt_.emplace_back(std::move(dealt)).memory_bytes;
    subscription_.note_news();
}

// Each gateway has its own last value of a topic.
void Prefetch::keep_newest(Dealt dealt) {
    const std::uint64_t topic = digest_of(dealt.frame().topic());
    if (const auto known = newest_.find(topic); known != newest_.end()) {
        if (known->second->deal.arrival > dealt.deal.arrival) {
            return;
        }
        dealt_bytes_ -= known->second->memory_bytes;
        dealt_.erase(known->second);
        newest_.erase(known);
    }
    if (dealt_bytes_ >= context_.settings.subscriber_buffer_bytes) {
        ++missed_;
        return context_.counters.frame_drops[FrameDrop::slow_subscriber].add();
    }
    dealt_bytes_ += dealt.memory_bytes;
    newest_[topic] = dealt_.insert(dealt_.end(), std::move(dealt));
}

void Prefetch::on_note(wire::RunId from, const wire::Note& note) {
    const SessionKey key{from, note.session};
    if (note.kind == NoteKind::polled) {
        if (const auto found = polled_.find(from);
            found != polled_.end() && ++found->second >= note.count) {
            polled_.erase(found);
        }
    } else if (note.kind == NoteKind::end) {
        drop(key);
    } else if (Session* const session = session_for(key, note.tickets.route, note.count)) {
        session->has_more = note.kind == NoteKind::offer;
    }
    wake();
}

// Its owner deals those frames again.
void Prefetch::drop(SessionKey key) {
    if (sessions_.erase(key) > 0 && taking_.settles()) {
        dealt_.remove_if([&](const Dealt& dealt) {
            dealt_bytes_ -= dealt.session == key ? dealt.memory_bytes : 0;
            return dealt.session == key;
        });
    }
}

void Prefetch::on_break(wire::RunId run) {
    for (auto next = sessions_.lower_bound({run, 0});
         next != sessions_.end() && next->first.first == run;) {
        const auto [key, session] = *next++;
        send(key, session.route, NoteKind::close, session.handed);
        drop(key);
    }
    polled_.erase(run);
    wake();
}

void Prefetch::on_tick() {
    for (auto next = sessions_.begin(); next != sessions_.end();) {
        const wire::RunId run = next->first.first;
        if (exchange_.is_away(run)) {
            on_break(run);
        }
        next = sessions_.upper_bound({run, UINT64_MAX});
    }
    std::erase_if(polled_, [this](const auto& entry) {
        return exchange_.is_away(entry.first) || context_.now - polled_at_ > poll_patience;
    });
    if (!sessions_.empty() || stage_ == Stage::polling) {
        wake();
    }
}

void Prefetch::poll_owners() {
    stage_ = Stage::polling;
    polled_at_ = context_.now;
    polled_[context_.settings.run];
    for (const Destination& other : context_.table->destinations) {
        if (other.reach == Reach::routed) {
            polled_[other.run];
        }
    }
    for (const auto& [run, answers] : polled_) {
        send({run, 0}, 0, NoteKind::poll, 0);
    }
}

void Prefetch::check_end() {
    if (stage_ != Stage::polling || !polled_.empty() || !sessions_.empty()) {
        return;
    }
    stage_ = Stage::ending;
    if (taking_.role == wire::Taking::Role::retroactive) {
        newest_.clear();
        dealt_.remove_if([](const Dealt& dealt) {
            return (dealt.deal.flags & wire::Deal::unwanted) != 0 ||
                   dealt.frame().body_bytes() == 0;
        });
        dealt_.sort([](const Dealt& a, const Dealt& b) { return a.deal.arrival < b.deal.arrival; });
    }
    subscription_.note_news();
}

void Prefetch::grant(SessionKey key, Session& session, std::uint64_t frames, std::size_t bytes) {
    session.granted = std::max(session.granted, session.received + frames);
    session.granted_bytes = std::max(session.granted_bytes, session.received_bytes + bytes);
    send(key, session.route, NoteKind::grant, session.granted, session.granted_bytes);
}

// Owners that have more frames share the room exactly, and take turns at the last of it.
void Prefetch::run() {
    check_end();
    if (taking_.role == wire::Taking::Role::retroactive || dealt_bytes_ >= prefetch_bytes_max) {
        return;
    }
    std::uint64_t room = allowance() - std::min<std::uint64_t>(allowance(), dealt_.size());
    std::pmr::vector<std::pair<SessionKey, Session*>> busy(context_.memory.nodes());
    for (auto& [key, session] : sessions_) {
        if (session.has_more && exchange_.is_routed(key.first)) {
            busy.emplace_back(key, &session);
            room -= std::min(room, session.credit());
        }
    }
    const std::size_t bytes =
        (prefetch_bytes_max - dealt_bytes_) / std::max<std::size_t>(busy.size(), 1) + 1;
    std::ranges::sort(busy, {}, [](const auto& entry) { return entry.second->served_at; });
    const std::uint64_t share = room / std::max<std::size_t>(busy.size(), 1) + 1;
    for (const auto& [key, session] : busy) {
        const std::uint64_t more = std::min(room, share);
        const bool lacks_bytes =
            session->credit() > 0 && session->granted_bytes - session->received_bytes < bytes / 2;
        if (more > 0 || lacks_bytes) {
            grant(key, *session, session->credit() + more, bytes);
            session->served_at = ++grants_;
        }
        room -= more;
    }
    const std::uint64_t standing =
        room == 0 || sessions_.empty() ? 0 : std::max<std::uint64_t>(room / sessions_.size(), 1);
    for (auto& [key, session] : sessions_) {
        if (!session.has_more && standing > 0 && exchange_.is_routed(key.first) &&
            (2 * session.credit() < standing ||
             session.granted_bytes - session.received_bytes < first_credit_bytes / 2)) {
            grant(key, session, standing, first_credit_bytes);
        }
    }
}

bool Prefetch::expects_frames() const {
    return !dealt_.empty() || std::ranges::any_of(sessions_, [this](const auto& entry) {
        return entry.second.has_more && exchange_.is_routed(entry.first.first);
    });
}

Prefetch::Dealt Prefetch::take_first() {
    Dealt dealt = std::move(dealt_.front());
    dealt_.pop_front();
    if (!dealt_.empty() && dealt_.front().buffer == dealt.buffer) {
        dealt_.front().memory_bytes += dealt.memory_bytes;
    } else {
        dealt_bytes_ -= dealt.memory_bytes;
    }
    wake();
    return dealt;
}

std::optional<Delivery::Item> Prefetch::pop() {
    const bool is_retroactive = taking_.role == wire::Taking::Role::retroactive;
    while (!dealt_.empty() &&
           (is_retroactive ? stage_ == Stage::ending && subscription_.allowance() > 0
                           : allowance() > 0)) {
        const Dealt dealt = take_first();
        const wire::Frame frame = dealt.frame();
        const wire::Deal& deal = dealt.deal;
        wire::Tickets tickets{deal.line,
                              deal.number,
                              deal.number + 1,
                              frame.key_hash(),
                              wire::Outcome::rejected,
                              static_cast<std::uint8_t>(deal.flags & wire::Deal::stored)};
        if (frame.can_expire() && frame.expires_at_ms() <= wall_clock_ms()) {
            if (taking_.settles()) {
                send({tenant_, dealt.session.first, dealt.session.second, tickets});
            }
            continue;
        }
        if (taking_.settles()) {
            Session& session = sessions_.at(dealt.session);
            session.handed = deal.sequence;
            unsettled_.emplace_hint(unsettled_.end(), subscription_.handed + 1,
                                    Unsettled{{tenant_, dealt.session.first, dealt.session.second,
                                               tickets, session.owner},
                                              deal.sequence});
        }
        context_.counters.delivered.frames.add();
        context_.counters.delivered.bytes.add(frame.body_bytes());
        const Bytes rest = dealt.buffer->bytes().subspan(dealt.offset);
        return Delivery::Frames{{dealt.buffer, rest.first(std::min(rest.size(), frame.size()))},
                                frame.size(),
                                1,
                                deal.deliveries > 0};
    }
    if (stage_ != Stage::ending || !dealt_.empty()) {
        return std::nullopt;
    }
    stage_ = Stage::over;
    if (!is_retroactive) {
        return Delivery::Browsed{};
    }
    return missed_ > 0 ? std::optional<Delivery::Item>(Gap{wire::GapCause::too_slow, missed_})
                       : std::nullopt;
}

void Prefetch::send(const Settling& settling, std::string_view cause) {
    exchange_.send(
        tenant_, settling.run,
        {.kind = NoteKind::settle, .session = settling.session, .tickets = settling.tickets},
        cause);
}

void Prefetch::settle(std::uint64_t first, std::uint64_t last, wire::Outcome outcome,
                      std::pmr::vector<Settling>* into, std::string_view cause) {
    for (auto next = unsettled_.lower_bound(first); next != unsettled_.end() && next->first <= last;
         next = unsettled_.erase(next)) {
        Settling settling = next->second.settling;
        settling.tickets.outcome = outcome;
        if (into == nullptr) {
            send(settling, cause);
        } else if (into->empty() || into->back().run != settling.run ||
                   into->back().session != settling.session ||
                   !into->back().tickets.extend(settling.tickets)) {
            into->push_back(settling);
        }
    }
    wake();
    subscription_.note_news();
}

void Prefetch::close() {
    for (const auto& [count, frame] : unsettled_) {
        if (const auto found = sessions_.find({frame.settling.run, frame.settling.session});
            count > seen_until_ && found != sessions_.end()) {
            found->second.handed = std::min(found->second.handed, frame.sequence - 1);
        }
    }
    for (const auto& [key, session] : sessions_) {
        send(key, session.route, NoteKind::leave, session.handed);
    }
}

} // namespace trunkline::dataplane
