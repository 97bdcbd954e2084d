#include "dataplane/forward/flow_receiver.hh"

namespace trunkline::dataplane {

FlowReceiver::FlowReceiver(CreditPool& pool, std::size_t window_bytes,
                           CounterSet<BundleDrop>& drops, std::pmr::memory_resource* memory,
                           std::uint64_t tenant)
    : lease_(pool, tenant), window_bytes_(window_bytes), drops_(drops), early_(memory),
      ready_(memory) {}

void FlowReceiver::on_leg(const wire::DataFields& fields, Time now) {
    Path& path = paths_[fields.path];
    path.transmission = std::max(path.transmission, fields.transmission);
    unanswered_.set(last_path_ = fields.path);
    // Twice what the origin holds, so that credit doubles each round trip while it is the limit.
    const std::size_t demand = std::max(2 * std::size_t{fields.held}, wire::credit_initial);
    if (demand >= demand_ || now - demanded_at_ > credit_lifetime) {
        demand_ = demand;
        demanded_at_ = now;
    }
    if (ack_serial_ == 0) {
        // From the clock, so that an origin that remembers an earlier receiver believes this one.
        ack_serial_ = now.time_since_epoch() / std::chrono::nanoseconds(1);
    }
    last_heard_ = now;
    advance(fields.oldest);
}

void FlowReceiver::on_probe(const wire::DataFields& fields, Time now) {
    on_leg(fields, now);
    if (fields.sequence == next_) {
        need_ = std::min<std::size_t>(fields.need, CreditPool::need_max);
    }
}

void FlowReceiver::on_data(const wire::DataFields& fields, std::uint8_t flags, BufferRef payload,
                           Time now, BufferRef losses) {
    on_leg(fields, now);
    Path& path = paths_[fields.path];
    ++path.arrivals;
    path.marks += (flags & wire::BundlePrefix::marked) != 0 ? 1 : 0;
    assert(early_.empty() ? early_charge_ == 0 : early_.begin()->first > next_);
    if (fields.sequence < next_ || early_.contains(fields.sequence)) {
        drops_[BundleDrop::duplicate].add();
        return;
    }
    Part part{std::move(payload), std::move(losses), fields, flags};
    const bool is_next = fields.sequence == next_;
    // A frame's first part is let in only with room for the rest.
    const std::size_t need = std::max<std::size_t>(part.charge(), fields.need);
    if (!make_room(is_next ? need : early_charge_ + need)) {
        drops_[BundleDrop::no_credit].add();
        return;
    }
    ++path.firsts;
    if (is_next) {
        assemble(std::move(part));
        advance(0);
    } else {
        early_charge_ += part.charge();
        early_.emplace(fields.sequence, std::move(part));
    }
}

bool FlowReceiver::make_room(std::size_t charge) {
    if (charge > credit_ && lease_.size() + charge - credit_ <= window_bytes_) {
        credit_ += lease_.grow(charge - credit_);
    }
    return charge <= credit_;
}

void FlowReceiver::advance(std::uint64_t oldest) {
    // What came early is not used: it will come again from the store, behind what it overtook.
    if (next_ < oldest) {
        discard_unfinished();
        for (; !early_.empty() && early_.begin()->first < oldest; early_.erase(early_.begin())) {
            early_charge_ -= early_.begin()->second.charge();
        }
        next_ = oldest;
        need_ = 0;
    }
    while (!early_.empty() && early_.begin()->first == next_) {
        Part part = std::move(early_.extract(early_.begin()).mapped());
        early_charge_ -= part.charge();
        assemble(std::move(part));
    }
}

// Frames that the origin gave up may have arrived after all, so only the count shows a gap.
void FlowReceiver::note_gap(Part& part) {
    const std::uint64_t missed = part.fields.first_frame - next_frame_;
    if (part.losses) {
        ready_.push_back({.frames_missed = missed,
                          .frames_explained = part.fields.frames_lost,
                          .losses = std::move(part.losses),
                          .interests_version = part.fields.interests_version,
                          .charge = std::exchange(unfinished_charge_, 0),
                          .sequence = part.fields.sequence});
    } else if (missed > part.fields.frames_lost) { // The others are in the origin's store.
        if (ready_.empty() || ready_.back().batch.buffer) {
            ready_.push_back({.sequence = part.fields.sequence});
        }
        ready_.back().frames_missed += missed - part.fields.frames_lost;
    }
}

void FlowReceiver::assemble(Part part) {
    ++next_;
    need_ = 0;
    const bool is_continuation = (part.flags & wire::BundlePrefix::frame_began_earlier) != 0;
    if (!is_continuation) {
        discard_unfinished();
    }

    const std::size_t charge = std::min(part.charge(), credit_);
    credit_ -= charge;
    credit_told_ -= std::min(charge, credit_told_);
    unfinished_charge_ += charge;
    if (!is_continuation) {
        if (part.fields.first_frame > next_frame_) {
            note_gap(part);
        }
        next_frame_ = part.fields.first_frame;
    }
    has_finished_ = part.fields.is_last != 0;
    if (has_finished_) {
        discards_ = 0;
        for (Path& path : paths_) {
            path.marks = 0;
        }
    }
    // A frame whose start was shed counts in the gap that the next frame reveals.
    if (!part.payload || (is_continuation && !unfinished_)) {
        discards_ +=
            is_continuation && (part.flags & wire::BundlePrefix::frame_ends_later) == 0 ? 1 : 0;
        discard_unfinished();
        return;
    }
    BufferRef& link = unfinished_ ? unfinished_tail_->next : unfinished_;
    link = std::move(part.payload);
    unfinished_tail_ = link.get();
    if ((part.flags & wire::BundlePrefix::frame_ends_later) == 0 ||
        unfinished_charge_ > CreditPool::need_max) {
        finish_batch(part.fields);
    }
}

void FlowReceiver::finish_batch(const wire::DataFields& fields) {
    if (std::optional<Batch> batch = Batch::of(std::exchange(unfinished_, nullptr))) {
        next_frame_ += batch->frames;
        ready_.push_back({.batch = std::move(*batch),
                          .interests_version = fields.interests_version,
                          .charge = std::exchange(unfinished_charge_, 0),
                          .sequence = fields.sequence,
                          .keeping = fields.keeping,
                          .stream = fields.stream,
                          .position = fields.position});
    } else {
        drops_[BundleDrop::malformed].add();
        ++discards_;
        discard_unfinished();
    }
}

void FlowReceiver::discard_unfinished() {
    unfinished_ = nullptr;
    lease_.shrink(std::exchange(unfinished_charge_, 0));
}

void FlowReceiver::pop() {
    assert(!ready_.empty());
    lease_.shrink(ready_.front().charge);
    ready_.pop_front();
}

void FlowReceiver::on_tick(Time now) {
    if (now - last_heard_ > 2 * credit_lifetime && early_.empty() && !unfinished_) {
        abandon();
    }
}

bool FlowReceiver::is_over(Time now) const {
    return has_finished_ && ready_.empty() && now - last_heard_ > std::chrono::minutes(2);
}

void FlowReceiver::abandon() {
    early_.clear();
    discard_unfinished();
    lease_.shrink(credit_);
    lease_.stop_waiting();
    early_charge_ = credit_ = credit_told_ = demand_ = need_ = 0;
}

void FlowReceiver::lease_credit() {
    assert(lease_.size() >= credit_ + unfinished_charge_);
    assert(lease_.size() == credit_ + unfinished_charge_ || !ready_.empty());
    // What subscribers have not taken counts against the target. That is the back-pressure.
    const std::size_t target = std::min({demand_, window_bytes_, lease_.fair_share()});
    if (target > lease_.size()) {
        credit_ += lease_.grow(target - lease_.size());
    } else if (credit_ > demand_) {
        lease_.shrink(credit_ - demand_);
        credit_ = demand_;
    }
    if (need_ <= credit_ || !ready_.empty()) {
        lease_.stop_waiting();
    } else if (lease_.grow_exactly(need_ - credit_)) {
        credit_ = need_;
    }
}

// Nobody asks for news of credit, so it takes the route and the path that was heard last.
std::bitset<wire::paths_max> FlowReceiver::acks_due(bool has_other_news) {
    lease_credit();
    return unanswered_.none() && (has_other_news || credit_ > credit_told_)
               ? std::bitset<wire::paths_max>().set(0).set(last_path_)
               : unanswered_;
}

wire::AckFields FlowReceiver::take_ack(std::size_t path) {
    Path& heard = paths_[path];
    wire::AckFields ack{.serial = ++ack_serial_,
                        .next = next_,
                        .transmission = heard.transmission,
                        .credit = static_cast<std::uint32_t>(credit_),
                        .marks = heard.marks,
                        .discards = discards_,
                        .path = static_cast<std::uint8_t>(path),
                        .arrivals = std::exchange(heard.arrivals, 0),
                        .firsts = std::exchange(heard.firsts, 0)};
    auto* range = ack.ranges.begin();
    for (const auto& [sequence, part] : early_) {
        const auto offset = static_cast<std::uint32_t>(sequence - next_);
        range += range->count > 0 && offset != range->offset + range->count ? 1 : 0;
        if (range == ack.ranges.end()) {
            break;
        }
        range->offset = range->count++ == 0 ? offset : range->offset;
    }
    unanswered_.reset(path);
    credit_told_ = credit_;
    return ack;
}

} // namespace trunkline::dataplane
