#include "dataplane/queue/line.hh"

namespace trunkline::dataplane {
namespace {

constexpr Duration line_asking_spacing = std::chrono::milliseconds(250);

storage::HolderKind holder_kind_of(Line::Key key) {
    return key.is_persistent ? storage::HolderKind::queue : storage::HolderKind::overflow;
}

std::size_t cost_of(const Queued& entry) {
    return entry.frame().size() + 2 * sizeof entry;
}

} // namespace

Line::Line(Context& context, QueueTotals& totals, Owner& owner, TenantId tenant,
           std::string_view name, Key line_key)
    : key(line_key), id(storage::holder_id(holder_kind_of(key), tenant, key.priority, name)),
      context_(context), totals_(totals), owner_(owner), tenant_(tenant), name_(name),
      token_(context.store.new_token()), entries_(context.memory.nodes()),
      unloaded_(context.memory.nodes()), writing_(context.memory.nodes()) {
    if (!key.is_persistent) { // The store numbers the others.
        end_ = sent_until_ = written_until_ = mix(context.settings.run, token_) >> 2U;
    }
}

Line::~Line() {
    totals_.cached_bytes -= cached_bytes_;
}

// The store may have taken new frames since it told of these.
void Line::resume(const command::ResumeQueue& resume) {
    has_holder_ = true;
    standing_ = resume.standing;
    end_ = sent_until_ = written_until_ = std::max(end_, standing_.end);
    suspect_until_ = resume.handed_until;
    unloaded_.add(standing_.first, standing_.end);
    owner_.on_ready(*this, 0);
}

Queued& Line::cache(std::uint64_t number, const BufferRef& buffer, std::uint32_t offset,
                    std::uint64_t arrival) {
    Queued& entry = entries_.try_emplace(entries_.end(), number, this, number)->second;
    entry.arrival = arrival;
    entry.buffer = buffer;
    entry.offset = offset;
    if (number < suspect_until_ || entry.frame().is_replayed()) {
        entry.deliveries = std::max(entry.deliveries, 1U);
    }
    cached_bytes_ += cost_of(entry);
    totals_.cached_bytes += cost_of(entry);
    return entry;
}

void Line::cache(std::uint64_t first, const Batch& batch, Stretch frames, std::uint64_t arrival) {
    for (std::uint32_t offset = frames.offset; offset < frames.end(); ++first) {
        offset +=
            static_cast<std::uint32_t>(cache(first, batch.buffer, offset, arrival).frame().size());
    }
}

void Line::uncache(Queued& entry) {
    if (entry.buffer) {
        cached_bytes_ -= cost_of(entry);
        totals_.cached_bytes -= cost_of(entry);
        entry.buffer = nullptr;
    }
}

void Line::add(const Batch& batch, Stretch frames, std::uint64_t arrival) {
    if (key.is_persistent) {
        ++totals_.appends_sent;
        return write(batch, frames, arrival, 0);
    }
    cache(end_, batch, frames, arrival);
    owner_.on_ready(*this, std::exchange(end_, end_ + frames.frames));
}

void Line::write(const Batch& batch, Stretch frames, std::uint64_t arrival, std::uint64_t first) {
    Picks picks(context_.memory.nodes());
    picks.pick(frames);
    context_.store.append(*this, id,
                          {.kind = holder_kind_of(key),
                           .tenant = tenant_,
                           .shard = key.priority,
                           .name = {name_},
                           .note = {.position = arrival},
                           .first = first},
                          batch, picks);
    writing_.push_back({frames, arrival});
    writing_bytes_ += frames.bytes;
    has_holder_ = true;
}

// Frames that came together and are all still here go together.
void Line::spill() {
    for (auto next = entries_.lower_bound(sent_until_); next != entries_.end();) {
        const Queued& first = next->second;
        Stretch frames{first.offset};
        for (; next != entries_.end() && next->first == first.number + frames.frames &&
               next->second.arrival == first.arrival;
             ++next, ++frames.frames) {
            frames.bytes += static_cast<std::uint32_t>(next->second.frame().size());
        }
        write({.buffer = first.buffer}, frames, first.arrival, first.number);
    }
    sent_until_ = end_;
}

void Line::on_written(const StoreRequest& request) {
    const auto& append = std::get<storage::request::Append>(request.body);
    const auto [frames, arrival] = writing_.front();
    writing_.pop_front();
    writing_bytes_ -= frames.bytes;
    written_until_ = append.end;
    if (!key.is_persistent) { // Some may have been settled meanwhile.
        std::uint64_t from = append.first;
        for_each_in(append.first, append.end, [&](const Queued& entry) {
            settle(std::exchange(from, entry.number + 1), entry.number);
        });
        return settle(from, append.end);
    }
    ++totals_.appends_synced;
    if (append.first != end_) { // The store has begun it anew.
        dealt_until_ = suspect_until_ = 0;
    }
    end_ = append.end;
    if (const std::uint64_t repeats = frames.frames - (append.end - append.first); repeats > 0) {
        context_.counters.frame_drops[FrameDrop::repeated].add(repeats);
        unloaded_.add(append.first, append.end);
    } else {
        cache(append.first, request.batch, frames, arrival);
    }
}

void Line::on_answer(StoreRequest& request) {
    standing_ = request.standing;
    std::uint64_t ready_from = UINT64_MAX;
    if (const auto* append = std::get_if<storage::request::Append>(&request.body)) {
        on_written(request);
        ready_from = key.is_persistent ? append->first : ready_from;
    } else if (const auto* read = std::get_if<storage::request::Read>(&request.body)) {
        on_page(*read);
    } else if (std::holds_alternative<storage::request::Open>(request.body) &&
               opening_ == Opening::asked) {
        opening_ = Opening::open;
    }
    owner_.on_ready(*this, ready_from);
    totals_.for_store.release_all();
}

Line::Next Line::next(std::uint64_t number) {
    const auto found = entries_.lower_bound(number);
    const std::optional<std::uint64_t> missing = unloaded_.first_from(number);
    if (!missing || (found != entries_.end() && found->first < *missing)) {
        return {found != entries_.end() ? &found->second : nullptr};
    }
    if (!loading_until_ && context_.now >= loads_at_) {
        keep_up();
        loading_until_ = written_until_;
        context_.store.send(this, id, storage::request::Read{token_, *missing});
    }
    return {.is_loading = true};
}

void Line::on_page(const storage::request::Read& read) {
    std::uint64_t until = *std::exchange(loading_until_, std::nullopt);
    if (read.page != nullptr) {
        suspect_until_ = std::max(suspect_until_, read.page->handed_until);
        bool is_first = true;
        for (const storage::Page::Piece& piece : read.page->pieces) {
            if (!load(*read.page, piece, is_first)) {
                until = piece.first;
                loads_at_ = is_first ? context_.now + line_asking_spacing : loads_at_;
                break;
            }
            is_first = false;
            until = piece.first + piece.count;
        }
        context_.store.send(nullptr, id, storage::request::Ask{}, read.page);
    }
    // A commit's record has settled those that the store no longer has.
    for (auto next = entries_.lower_bound(read.from);
         next != entries_.end() && next->first < until;) {
        if (const Queued& entry = (next++)->second; !entry.buffer) {
            settle(entry.number, entry.number + 1);
        }
    }
    unloaded_.remove(read.from, until);
}

/// False if memory is short. The first piece is taken if at all possible, so that dealing goes on.
bool Line::load(const storage::Page& page, const storage::Page::Piece& piece, bool is_first) {
    const std::uint64_t end = piece.first + piece.count;
    if (unloaded_.first_from(piece.first).value_or(end) >= end) {
        return true;
    }
    if (piece.kind != storage::Page::Piece::Kind::frames) { // The store has counted and logged it.
        for (std::uint64_t next = piece.first;
             (next = unloaded_.first_from(next).value_or(end)) < end;) {
            settle(next, next + 1);
        }
        return true;
    }
    TenantQuota& quota = context_.accounts[tenant_].published;
    const std::optional<Batch> batch = is_first || quota.admits(piece.size, wire::Tier::queue)
                                           ? Batch::copy_of(page.bytes_of(piece), quota)
                                           : std::nullopt;
    if (batch) {
        batch->for_each_frame([&, number = piece.first](const wire::Frame&, Stretch one) mutable {
            if (unloaded_.first_from(number) == number) {
                cache(number, batch->buffer, one.offset, piece.note.position);
            }
            ++number;
        });
    }
    return batch.has_value();
}

std::optional<std::uint64_t> Line::unsynced_arrival() const {
    return key.is_persistent && !writing_.empty() && !context_.store.is_failing()
               ? std::optional(writing_.front().arrival)
               : std::nullopt;
}

bool Line::open() {
    if (key.is_persistent && opening_ == Opening::closed) {
        opening_ = Opening::asked;
        context_.store.send(this, id, storage::request::Open{token_});
    }
    return !key.is_persistent || opening_ == Opening::open;
}

// The store forgets a line that is empty.
void Line::close() {
    keep_up();
    if (has_holder_ && (is_empty() || opening_ == Opening::open)) {
        context_.store.send(nullptr, id, storage::request::Close{token_, dealt_until_});
        opening_ = Opening::closed;
        has_holder_ = !is_empty();
    }
}

void Line::settle(std::uint64_t first, std::uint64_t end) {
    if (first >= end) {
        return;
    }
    for (auto next = entries_.lower_bound(first); next != entries_.end() && next->first < end;) {
        uncache(next->second);
        next = entries_.erase(next);
    }
    unloaded_.remove(first, end);
    end = std::min(end, written_until_);
    if (has_holder_ && first < end) {
        if (first != unsent_settlement_.second) {
            keep_up();
            unsent_settlement_.first = first;
        }
        unsent_settlement_.second = end;
    }
}

void Line::keep_up() {
    if (const auto [first, end] = std::exchange(unsent_settlement_, {}); first < end) {
        context_.store.send(nullptr, id, storage::request::Settle{first, end});
    }
    if (standing_.is_full && !awaits_answers() &&
        context_.now >= polled_at_ + line_asking_spacing) {
        polled_at_ = context_.now;
        context_.store.send(this, id, storage::request::Ask{});
    }
}

void Line::shrink(std::size_t bytes, std::uint64_t passed) {
    const std::size_t goal = cached_bytes_ - std::min(bytes, cached_bytes_);
    // One that has been dealt keeps its entry, for its lease and its count.
    const auto evict = [this](auto entry) {
        Queued& queued = entry->second;
        if (queued.buffer) {
            uncache(queued);
            unloaded_.add(queued.number, queued.number + 1);
        }
        return queued.state == Queued::State::ready && queued.deliveries == 0
                   ? entries_.erase(entry)
                   : std::next(entry);
    };
    for (auto next = entries_.begin(); cached_bytes_ > goal && next != entries_.end() &&
                                       next->first < std::min(passed, written_until_);) {
        next = evict(next);
    }
    for (auto after = entries_.lower_bound(written_until_);
         cached_bytes_ > goal && after != entries_.begin();) {
        const std::uint64_t number = std::prev(after)->first;
        evict(std::prev(after));
        after = entries_.lower_bound(number);
    }
    if (!key.is_persistent && cached_bytes_ > goal + writing_bytes_ && !standing_.is_full &&
        !context_.store.is_failing()) {
        spill();
    }
}

std::uint64_t Line::unwritten() const {
    return std::distance(entries_.lower_bound(written_until_), entries_.end());
}

} // namespace trunkline::dataplane
