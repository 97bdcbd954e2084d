#include "client/session/inbox.hh"

#include "wire/frame.hh"

namespace trunkline::client {
namespace {

bool are_whole_frames(Bytes rest) {
    while (!rest.empty()) {
        const std::optional<wire::Frame> frame = wire::Frame::parse(rest);
        if (!frame || frame->size() > rest.size()) {
            return false;
        }
        rest = rest.subspan(frame->size());
    }
    return true;
}

std::optional<Gap> parse_gap(const wire::Record& record) {
    ByteReader body(record.body);
    const auto notice = body.read<wire::GapNotice>();
    Gap gap{.subscription = SubscriptionId{record.header.id},
            .origin = std::string(body.text(notice.origin_bytes))};
    switch (notice.cause) {
    case wire::GapCause::too_slow:
        gap.cause = GapCause::too_slow;
        gap.frames = notice.frames;
        break;
    case wire::GapCause::shed:
        gap.cause = GapCause::shed;
        gap.frames = notice.frames;
        break;
    case wire::GapCause::congested:
        gap.cause = GapCause::congested;
        gap.frames = notice.frames;
        break;
    case wire::GapCause::discarded:
    case wire::GapCause::damaged:
        gap.cause =
            notice.cause == wire::GapCause::damaged ? GapCause::damaged : GapCause::discarded;
        gap.frames = notice.frames > 0 ? std::optional(notice.frames) : std::nullopt;
        break;
    case wire::GapCause::origin_lost:
        gap.cause = GapCause::origin_lost;
        break;
    }
    return body.ok() ? std::optional(gap) : std::nullopt;
}

} // namespace

bool Inbox::accept(wire::Record record) {
    const std::uint32_t id = record.header.id;
    const auto found = entries_.find(id);
    if (found == entries_.end()) {
        return true;
    }
    Entry& entry = found->second;
    const std::size_t bytes = record.body.size();
    switch (record.header.kind) {
    case wire::RecordKind::deliver:
        if (!are_whole_frames(record.body)) {
            return false;
        }
        note_in_force(id, entry);
        push(Item{id, bytes, std::move(record)});
        break;
    case wire::RecordKind::gap:
        if (std::optional<Gap> gap = parse_gap(record)) {
            note_in_force(id, entry);
            push(Item{id, bytes, std::move(*gap)});
            break;
        }
        return false;
    case wire::RecordKind::browsed:
        push(Item{id, 0, std::monostate()});
        break;
    case wire::RecordKind::done:
        note_in_force(id, entry);
        if (!entry.answer) {
            entry.answer.emplace(std::string(text_of(record.body)));
        }
        break;
    case wire::RecordKind::error:
        end(id, entry, text_of(record.body));
        break;
    default:
        break;
    }
    return true;
}

void Inbox::note_same_gateway() {
    for (auto& [id, entry] : entries_) {
        if (entry.is_durable()) {
            entry.gap_reason.reset();
        }
    }
}

// Frames that could no longer be settled will come again. A queue's consumer misses none.
void Inbox::note_connection_lost(const std::string& reason) {
    ++connections_lost_;
    drop_frames(true);
    for (auto& [id, entry] : entries_) {
        entry.frames_seen = 0;
        if (entry.has_started && !entry.gap_reason &&
            (!entry.taking.settles() || wire::is_temporary(wire::kind_of(entry.topic)))) {
            entry.gap_reason = reason;
        }
    }
}

/// The gap waits until now so that a program which fetches what it missed misses nothing more.
void Inbox::note_in_force(std::uint32_t id, Entry& entry) {
    entry.has_started = true;
    if (entry.gap_reason) {
        push(Item{id, 0,
                  Gap{.subscription = SubscriptionId{id},
                      .cause = GapCause::reconnected,
                      .reason = *entry.gap_reason}});
        entry.gap_reason.reset();
    }
}

void Inbox::end(std::uint32_t id, Entry& entry, std::string_view reason) {
    const Error error(ErrorCode::refused, std::string("cannot subscribe to ")
                                              .append(wire::bare(entry.topic))
                                              .append(": ")
                                              .append(reason));
    if (entry.answer) {
        push(Item{id, 0, error});
    } else {
        entry.answer.emplace(error);
    }
}

void Inbox::drop_frames(bool only_unsettled) {
    const auto goes = [&](std::uint32_t id) {
        return !only_unsettled || (entries_.contains(id) && entries_.at(id).settles());
    };
    current_.body = goes(current_.header.id) ? Bytes() : current_.body;
    queue_.erase(queue_.begin(),
                 queue_.begin() + static_cast<std::ptrdiff_t>(std::exchange(next_, 0)));
    std::erase_if(queue_, [&](const Item& item) {
        const bool is_frames = std::holds_alternative<wire::Record>(item.content) && goes(item.id);
        bytes_ -= is_frames ? item.bytes : 0;
        return is_frames;
    });
}

void Inbox::push(Call call) {
    const std::size_t bytes = call.payload.size();
    push(Item{0, bytes, std::move(call)});
}

void Inbox::push(Item item) {
    if (next_ > queue_.size() / 2) {
        queue_.erase(queue_.begin(), queue_.begin() + static_cast<std::ptrdiff_t>(next_));
        next_ = 0;
    }
    item.bytes += sizeof item;
    bytes_ += item.bytes;
    queue_.push_back(std::move(item));
}

std::optional<Event> Inbox::pop() {
    auto entry = entries_.end();
    while (current_.body.empty() || (entry = entries_.find(current_.header.id)) == entries_.end()) {
        current_ = {};
        if (next_ == queue_.size()) {
            return std::nullopt;
        }
        Item item = std::move(queue_[next_++]);
        bytes_ -= item.bytes;
        if (auto* record = std::get_if<wire::Record>(&item.content)) {
            current_ = std::move(*record);
        } else if (auto* call = std::get_if<Call>(&item.content)) {
            return std::move(*call);
        } else if (item.id == 0 || entries_.contains(item.id)) {
            if (auto* gap = std::get_if<Gap>(&item.content)) {
                return std::move(*gap);
            }
            remove(item.id);
            if (std::holds_alternative<std::monostate>(item.content)) {
                browsed_ = item.id;
                return std::nullopt;
            }
            throw std::get<Error>(item.content);
        }
    }
    const std::byte* frame = current_.body.data();
    current_.body = current_.body.subspan(wire::Frame(frame).size());
    Message message(SubscriptionId{current_.header.id}, frame);
    message.number_ = ++entry->second.frames_seen;
    message.connection_ = connections_lost_;
    message.is_redelivered_ = (current_.header.flags & wire::redelivered) != 0;
    return message;
}

} // namespace trunkline::client
