#include "dataplane/spool/subscription_spool.hh"

#include "base/text/decimal.hh"
#include "dataplane/deliver/subscription.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t writing_bytes_max = 4 * mib;
constexpr Duration full_spool_asking_spacing = std::chrono::milliseconds(250);
/// A client that is further behind with its settlements is given no more.
constexpr std::size_t unsettled_runs_max = 65536;

StoreLink::Append append_for(const Subscription& subscription, std::uint64_t token) {
    return {storage::HolderKind::subscriber,
            subscription.terms.tenant,
            0,
            {Decimal(token).view(), " ", subscription.topic()}};
}

} // namespace

SubscriptionSpool::SubscriptionSpool(Context& context, Account& account, Subscription& subscription,
                                     std::optional<storage::HolderId> durable_holder)
    : context_(context), account_(account), subscription_(subscription),
      is_durable_(durable_holder.has_value()),
      append_(append_for(subscription, context.store.new_token())),
      holder_(durable_holder.value_or(
          storage::holder_id(append_.kind, append_.tenant, 0, append_.name.view()))),
      reader_(context.store, holder_, *this), runs_(context.memory.nodes()) {}

bool SubscriptionSpool::has_room() const {
    return writing_bytes_ < writing_bytes_max && !is_full();
}

void SubscriptionSpool::append(const Batch& batch, const Picks& picks, std::uint32_t offset,
                               std::uint32_t frames) {
    context_.store.append(*this, holder_, append_, batch, picks, offset);
    appended_ += frames;
    writing_bytes_ += batch.memory_bytes();
    bytes_ += picks.bytes();
}

void SubscriptionSpool::append(const Gap& gap) {
    context_.store.append_gap(this, holder_, append_, gap);
    ++appended_;
}

void SubscriptionSpool::on_answer(StoreRequest& request) {
    standing_ = request.standing;
    writing_bytes_ -= request.batch.buffer ? request.batch.memory_bytes() : 0;
    if (std::holds_alternative<storage::request::Settle>(request.body)) {
        --settlements_sent_;
        flush_settlement();
    }
    while (runs_.size() > 1 && std::next(runs_.begin())->second.settles_from <= standing_.first) {
        runs_.erase(runs_.begin());
    }
    subscription_.on_spool_news();
}

void SubscriptionSpool::on_tick() {
    if (standing_.is_full && context_.now - asked_at_ >= full_spool_asking_spacing &&
        !awaits_answers()) {
        asked_at_ = context_.now;
        context_.store.send(this, holder_, storage::request::Ask{});
    }
    if (std::exchange(lacks_memory_, false)) {
        subscription_.on_spool_news();
    }
}

std::optional<Delivery::Item> SubscriptionSpool::pop(std::uint64_t frames_max) {
    using Kind = storage::Page::Piece::Kind;
    std::optional<Delivery::Item> item;
    while (const storage::Page::Piece* piece = item ? nullptr : reader_.front()) {
        const std::uint64_t from = piece->first + piece_frames_;
        if (piece->kind != Kind::frames) {
            item = piece->kind == Kind::gap
                       ? StoreLink::parse_gap(reader_.bytes())
                       : Gap{wire::GapCause::damaged, piece->count, context_.table->self};
            context_.counters.gaps.add();
            piece_frames_ = piece->count;
        } else if (frames_max == 0 || runs_.size() >= unsettled_runs_max) {
            break;
        } else if (auto frames = take_frames(*piece, frames_max)) {
            item = std::move(*frames);
        } else if (lacks_memory_) {
            subscription_.want_ticks();
            break;
        }
        read_until_ = piece->first + piece_frames_;
        // What has expired needs no settlement from a client.
        if (!is_durable_ || !item) {
            settle_numbers(from, read_until_);
        }
        if (piece_frames_ == piece->count) {
            piece_frames_ = piece_offset_ = 0;
            reader_.pop();
        }
    }
    return item;
}

/// Nothing if it has skipped some that have expired, or lacks memory.
std::optional<Delivery::Frames> SubscriptionSpool::take_frames(const storage::Page::Piece& piece,
                                                               std::uint64_t frames_max) {
    const Bytes rest = reader_.bytes().subspan(piece_offset_);
    const std::uint64_t first = piece.first + piece_frames_;
    const std::uint64_t now_ms = wall_clock_ms();
    const auto has_expired = [&](const wire::Frame& frame) {
        return frame.can_expire() && frame.expires_at_ms() <= now_ms;
    };
    const bool are_expired = has_expired(wire::Frame(rest.data()));
    const bool are_redelivered = is_durable_ && first < reader_.handed_earlier_until();
    if (are_redelivered) {
        frames_max = std::min(frames_max, reader_.handed_earlier_until() - first);
    }
    std::size_t size = 0;
    std::uint32_t count = 0;
    for (; size < rest.size() && count < frames_max; ++count) {
        const wire::Frame frame(&rest[size]);
        if (has_expired(frame) != are_expired ||
            (count > 0 && size + frame.size() > wire::payload_bytes_max)) {
            break;
        }
        size += frame.size();
    }
    const std::optional<Batch> batch =
        are_expired || !account_.received.admits(size, wire::Tier::bulk)
            ? std::nullopt
            : Batch::copy_of(rest.first(size), account_.received);
    lacks_memory_ = !are_expired && !batch;
    if (lacks_memory_) {
        return std::nullopt;
    }
    piece_offset_ += size;
    piece_frames_ += count;
    bytes_ -= static_cast<std::int64_t>(size);
    if (!batch) {
        context_.counters.frame_drops[FrameDrop::expired].add(count);
        return std::nullopt;
    }
    if (is_durable_) {
        // A transaction settles without us.
        if (runs_.size() % 1024 == 1023 && !awaits_answers()) {
            context_.store.send(this, holder_, storage::request::Ask{});
        }
        if (runs_.empty() || first != handed_until_ ||
            runs_.rbegin()->first + runs_.rbegin()->second.frames != handed_ + 1) {
            runs_.emplace(handed_ + 1, Run{first, handed_until_});
        }
        runs_.rbegin()->second.frames += count;
    }
    handed_ += count;
    reader_.note_handed_until(handed_until_ = first + count);
    context_.counters.delivered.frames.add(count);
    context_.counters.delivered.bytes.add(batch->body_bytes);
    return Delivery::Frames{Slice::whole(batch->buffer), size, count, are_redelivered};
}

/// Where the store goes on after the client's first `count` frames.
std::uint64_t SubscriptionSpool::number_after(std::uint64_t count) const {
    const auto later = runs_.upper_bound(count);
    if (later == runs_.begin()) {
        return runs_.empty() ? 0 : later->second.settles_from;
    }
    const auto& [first_count, run] = *std::prev(later);
    return run.number + std::min(count - first_count + 1, run.frames);
}

void SubscriptionSpool::note_seen(std::uint64_t count) {
    reader_.note_handed_until(number_after(count));
}

storage::Settlement SubscriptionSpool::settlement_of(std::uint64_t first,
                                                     std::uint64_t last) const {
    const std::uint64_t from = number_after(std::max<std::uint64_t>(first, 1) - 1);
    return {holder_, from, std::max(from, number_after(last))};
}

void SubscriptionSpool::settle(std::uint64_t first, std::uint64_t last) {
    if (const auto [holder, from, end] = settlement_of(first, last); from < end) {
        settle_numbers(from, end);
    }
}

void SubscriptionSpool::settle_numbers(std::uint64_t first, std::uint64_t end) {
    if (first > unsent_.second || end < unsent_.first) {
        flush_settlement();
    }
    unsent_ = unsent_.first == unsent_.second
                  ? std::pair(first, end)
                  : std::pair(std::min(first, unsent_.first), std::max(end, unsent_.second));
    if (settlements_sent_ == 0) {
        flush_settlement();
    }
}

void SubscriptionSpool::flush_settlement() {
    if (const auto [first, end] = std::exchange(unsent_, {}); first < end) {
        ++settlements_sent_;
        context_.store.send(this, holder_, storage::request::Settle{first, end});
    }
}

} // namespace trunkline::dataplane
