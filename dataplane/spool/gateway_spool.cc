#include "dataplane/spool/gateway_spool.hh"

#include "store/holder.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t tail_bytes_max = 8 * mib;
/// Others' frames and the passing of time change what the store has room for.
constexpr Duration asking_spacing = std::chrono::milliseconds(250);
constexpr auto lead_bytes_max = static_cast<std::int64_t>(wire::payload_bytes_max);
constexpr TaskId no_publisher = UINT64_MAX;

bool has_all_expired(const Batch& batch) {
    const std::uint64_t now_ms = wall_clock_ms();
    bool is_any_fresh = false;
    batch.for_each_frame([&](const wire::Frame& frame, Stretch) {
        is_any_fresh |= !frame.can_expire() || frame.expires_at_ms() > now_ms;
    });
    return !is_any_fresh;
}

} // namespace

GatewaySpool::GatewaySpool(FlowGroup& group, LossBook& losses, const NodeName& gateway)
    : group_(group), context_(group.context), losses_(losses), gateway_(gateway),
      holder_(storage::holder_id(storage::HolderKind::gateway, group.label.tenant,
                                 group.label.shard, gateway.view())),
      tail_(context_.memory.nodes()), writing_(context_.memory.nodes()),
      topics_(context_.memory.nodes()), written_by_(context_.memory.nodes()),
      matcher_(context_.worker, context_.memory.nodes()) {
    matcher_.heed({.weakest = Claim::wait});
}

void GatewaySpool::resume(storage::Request::Standing standing,
                          std::span<const std::uint64_t> topics) {
    standing_ = standing;
    topics_.insert(topics.begin(), topics.end());
}

bool GatewaySpool::has_topic(std::string_view topic) const {
    return topics_.contains(storage::every_topic) || topics_.contains(digest_of(topic));
}

void GatewaySpool::add(std::pmr::list<Entry>::iterator before, const Batch& batch,
                       const BatchInfo& info) {
    tail_.insert(before, {batch, Losses(context_.memory.nodes()), info});
    memory_bytes_ += batch.memory_bytes();
    batch.for_each_span([this](const Batch::Span& span) {
        for (const std::uint64_t topic : wire::digests_of(span.topic)) {
            const bool fits = topics_.size() < storage::topics_max || topics_.contains(topic);
            topics_.insert(fits ? topic : storage::every_topic);
        }
    });
}

void GatewaySpool::take_back(const OutboundFlow::SentList& recalled) {
    const auto before = tail_.begin();
    for (const OutboundFlow::Sent& sent : recalled) {
        if (!sent.info.is_stored()) {
            add(before, sent.batch, sent.info);
        }
    }
    set_away(false);
}

void GatewaySpool::set_away(bool is_parked) {
    phase_ = is_parked ? Phase::parked : Phase::away;
    reader_.reset();
    next_ = {};
    replayed_until_ = 0;
    write_tail();
}

void GatewaySpool::set_back() {
    if (phase_ < Phase::replaying) {
        phase_ = Phase::replaying;
        has_reached_end_ = false;
        write_credit_ = tail_bytes_max;
        reader_.emplace(context_.store, holder_, static_cast<StoreUser&>(*this));
    }
}

void GatewaySpool::on_forgotten() {
    for (const Entry& entry : tail_) {
        if (entry.batch.buffer) {
            memory_bytes_ -= entry.batch.memory_bytes();
            context_.counters.frame_drops[FrameDrop::destination_lost].add(entry.batch.frames);
            losses_.note(entry.info.publisher, entry.info.sealed_at, gateway_);
        }
    }
    tail_.clear();
    note_lost_from(standing_.first);
    written_by_.clear();
    set_away(false);
}

void GatewaySpool::note_lost_from(std::uint64_t number) {
    for (const auto& [publisher, written] : written_by_) {
        if (written.end > number) {
            losses_.note(publisher, written.sealed_at, gateway_);
        }
    }
}

// All that passes through the tail keeps its order, so it can be one stream.
void GatewaySpool::keep(const Batch& batch, BatchInfo info) {
    info.stream = mix(context_.settings.run, holder_);
    info.position = ++context_.positions;
    add(tail_.end(), batch, info);
    write_tail();
}

void GatewaySpool::skip(const Losses& losses, wire::RunId run) {
    if (losses.frames == 0) {
        return;
    }
    if (tail_.empty() || tail_.back().batch.buffer || tail_.back().info.chosen_for != run) {
        tail_.push_back(
            {{}, Losses(context_.memory.nodes()), {.publisher = no_publisher, .chosen_for = run}});
    }
    tail_.back().losses.add(losses);
}

void GatewaySpool::hurry() {
    is_hurried_ = true;
    write_tail();
}

// While the gateway is back, the store takes a little less than it gives, so that the replay ends.
bool GatewaySpool::may_write() const {
    return phase_ == Phase::away ||
           (phase_ == Phase::replaying && !has_reached_end_ && write_credit_ > 0 && !is_full() &&
            (is_hurried_ || memory_bytes_ > tail_bytes_max / 2));
}

// A gap at the end stays, so that the next can join it.
void GatewaySpool::write_tail() {
    while (!tail_.empty() && (tail_.size() > 1 || tail_.front().batch.buffer || is_hurried_) &&
           may_write()) {
        const auto& [batch, losses, info] = tail_.front();
        StoreLink::Append append{
            storage::HolderKind::gateway,
            group_.label.tenant,
            group_.label.shard,
            {gateway_.view()},
            {info.stream, info.position, info.chosen_for, info.interests_version, info.keeping}};
        if (batch.buffer) {
            context_.store.append(*this, holder_, append, batch);
            write_credit_ -= batch.bytes();
        } else {
            append.note.position = losses.frames;
            append.note.interests_version = losses.interests_version;
            context_.store.append_gap(this, holder_, append, losses.bytes());
        }
        writing_.splice(writing_.end(), tail_, tail_.begin());
    }
    is_hurried_ &= !tail_.empty();
}

void GatewaySpool::on_answer(StoreRequest& request) {
    standing_ = request.standing;
    if (request.is_append()) {
        if (const Entry& entry = writing_.front(); entry.batch.buffer) {
            memory_bytes_ -= entry.batch.memory_bytes();
            if (losses_.has(entry.info.publisher)) {
                Written& last = written_by_[entry.info.publisher];
                last = {standing_.end, std::max(last.sealed_at, entry.info.sealed_at)};
            }
        }
        writing_.pop_front();
    }
    group_.origin.wake();
}

void GatewaySpool::note_live(std::size_t bytes) {
    live_lead_ = std::min(live_lead_ + static_cast<std::int64_t>(bytes), lead_bytes_max);
}

void GatewaySpool::replay(OutboundFlow& flow, bool must_share, Budget& budget) {
    if (phase_ != Phase::replaying) {
        return;
    }
    while (const storage::Page::Piece* piece = reader_->front()) {
        if (!flow.takes_at_once() || (must_share && live_lead_ < 0) || budget.is_spent() ||
            !replay_piece(flow, *piece, budget)) {
            break;
        }
        replayed_until_ = piece->first + piece->count;
        reader_->pop();
    }
    const bool is_at_end = std::max(replayed_until_, standing_.first) >= standing_.end;
    has_reached_end_ |= is_at_end;
    write_tail();
    if (!is_at_end || !writing_.empty() || !flow.takes_at_once()) {
        return;
    }
    for (; !tail_.empty(); tail_.pop_front()) {
        if (const Entry& entry = tail_.front(); entry.batch.buffer) {
            memory_bytes_ -= entry.batch.memory_bytes();
            send(flow, entry.batch, entry.info);
        } else if (entry.info.chosen_for == flow.destination().run) {
            flow.skip(entry.losses);
        }
    }
    reader_.reset();
    phase_ = Phase::caught_up;
}

bool GatewaySpool::replay_piece(OutboundFlow& flow, const storage::Page::Piece& piece,
                                Budget& budget) {
    using Kind = storage::Page::Piece::Kind;
    if (piece.kind == Kind::frames) {
        return replay_frames(flow, piece, budget);
    }
    Losses lost(context_.memory.nodes());
    if (piece.kind != Kind::gap) {
        const auto cause =
            piece.kind == Kind::damaged ? wire::GapCause::damaged : wire::GapCause::discarded;
        for (const std::uint64_t topic : topics_) {
            lost.blame(topic, piece.count, cause);
        }
        lost.frames = piece.count;
        note_lost_from(piece.first);
        flow.push_gap(lost, {.sealed_at = Time::min(),
                             .publisher = no_publisher,
                             .keeping = wire::DataFields::wants_sync,
                             .stored_first = piece.first,
                             .stored_end = piece.first + piece.count});
        return true;
    }
    if (piece.note.run == flow.destination().run) {
        for (ByteReader reader(reader_->bytes()); !reader.rest().empty();) {
            const auto loss = reader.read<wire::Loss>();
            lost.blame(loss.whom, loss.frames, wire::GapCause{loss.cause});
        }
        lost.frames = piece.note.position;
        lost.interests_version = piece.note.interests_version;
    }
    flow.skip(lost);
    flow.wake();
    settle(piece.first, piece.first + piece.count);
    return true;
}

bool GatewaySpool::replay_frames(OutboundFlow& flow, const storage::Page::Piece& piece,
                                 Budget& budget) {
    const storage::Note& note = piece.note;
    // Publishers that wait for the replay may have all of the tenant's memory.
    TenantQuota& quota = group_.account->published;
    if (!next_.buffer && (flow.is_empty() || quota.admits(piece.size, wire::Tier::bulk))) {
        next_ = Batch::copy_of(reader_->bytes(), quota).value_or(Batch{});
        budget.spend(static_cast<Work>(piece.size / 8) + 200);
        unscreened_depth_ = cycle_depth;
        matcher_.reset();
    }
    if (!next_.buffer || is_held(next_, budget) ||
        ((note.keeping & wire::DataFields::wants_sync) != 0 &&
         flow.unsynced_bytes() >= context_.settings.flow_window_bytes)) {
        return false;
    }
    const Batch batch = std::exchange(next_, {});
    const auto bytes = static_cast<std::int64_t>(batch.bytes());
    live_lead_ = std::max(live_lead_ - bytes, -lead_bytes_max);
    write_credit_ = std::min<std::int64_t>(write_credit_ + bytes - bytes / 8, tail_bytes_max);
    send(flow, batch,
         {.sealed_at = Time::min(),
          .interests_version = note.interests_version,
          .publisher = no_publisher,
          .chosen_for = note.run,
          .keeping = static_cast<std::uint8_t>(note.keeping),
          .stream = note.stream,
          .position = note.position,
          .stored_first = piece.first,
          .stored_end = piece.first + piece.count});
    return true;
}

// A replay waits for a full subscription as a publisher would.
bool GatewaySpool::is_held(const Batch& batch, Budget& budget) {
    for (const auto& [depth, interests] : context_.table->holds) {
        bool is_found = false;
        if (depth > unscreened_depth_) {
            continue;
        }
        if (!matcher_.match(*interests, group_.label.tenant, batch, Matcher::Depth::first, budget,
                            [&](const auto&...) { return !(is_found = true); })) {
            return true;
        }
        unscreened_depth_ = is_found ? cycle_depth : depth - 1;
        if (is_found) {
            return true;
        }
    }
    return false;
}

// A batch goes on whole or not at all, since it may have arrived before. Its destination drops the
// frames that have expired among others.
void GatewaySpool::send(OutboundFlow& flow, const Batch& batch, BatchInfo info) {
    using Fields = wire::DataFields;
    const bool is_for_earlier_run = info.chosen_for != flow.destination().run;
    if (is_for_earlier_run && !info.is_durable()) {
        context_.counters.frame_drops[FrameDrop::destination_lost].add(batch.frames);
        info.is_stored() ? note_lost_from(info.stored_first)
                         : losses_.note(info.publisher, info.sealed_at, gateway_);
    } else if (batch.can_expire && has_all_expired(batch)) {
        context_.counters.frame_drops[FrameDrop::expired].add(batch.frames);
    } else {
        info.policy = DropPolicy::essential;
        info.keeping |= Fields::replayed | (is_for_earlier_run ? Fields::for_earlier_run : 0U);
        flow.push(batch, info);
        return;
    }
    settle(info.stored_first, info.stored_end);
}

void GatewaySpool::settle(std::uint64_t first, std::uint64_t end) {
    if (first < end) {
        context_.store.send(this, holder_, storage::request::Settle{first, end});
    }
}

void GatewaySpool::on_settled(const OutboundFlow::SentList& settled) {
    std::uint64_t first = 0;
    std::uint64_t end = 0;
    for (const OutboundFlow::Sent& sent : settled) {
        if (sent.info.is_stored()) {
            if (sent.info.stored_first != end) {
                settle(std::exchange(first, sent.info.stored_first), end);
            }
            end = sent.info.stored_end;
        }
    }
    settle(first, end);
}

void GatewaySpool::on_tick() {
    if (context_.now - asked_at_ >= asking_spacing && !awaits_answers()) {
        asked_at_ = context_.now;
        context_.store.send(this, holder_, storage::request::Ask{});
    }
    write_tail();
}

bool GatewaySpool::is_backed_up() const {
    return memory_bytes_ >= tail_bytes_max ||
           (memory_bytes_ > 0 && context_.accounts.is_short(*group_.account));
}

bool GatewaySpool::is_full() const {
    return standing_.is_full || context_.store.is_failing();
}

bool GatewaySpool::holds_in_memory(const Flushing& flush) const {
    const auto is_covered = [&](const Entry& entry) { return flush.covers(entry.info); };
    return std::ranges::any_of(writing_, is_covered) || std::ranges::any_of(tail_, is_covered);
}

bool GatewaySpool::holds_on_disk(const Flushing& flush) const {
    return std::ranges::any_of(std::array{flush.publisher, TaskId{0}}, [&](TaskId whose) {
        const auto found = written_by_.find(whose);
        return found != written_by_.end() && found->second.end > standing_.first &&
               found->second.sealed_at >= flush.since;
    });
}

} // namespace trunkline::dataplane
