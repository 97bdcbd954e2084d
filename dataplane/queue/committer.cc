#include "dataplane/queue/committer.hh"

#include "dataplane/queue/journal.hh"

namespace trunkline::dataplane {
namespace {

/// It stands for a record that the store has yet to number.
constexpr std::uint64_t unwritten_record = UINT64_MAX;
constexpr Duration reflush_spacing = std::chrono::milliseconds(200);

} // namespace

Commit::Commit(Transaction&& closed)
    : transaction(std::move(closed)), settlements(transaction.context_.memory.nodes()) {}

Committer::Committer(Journal& journal, Job* client)
    : Job(journal.context().scheduler), journal_(journal), context_(journal.context()),
      client_(client),
      // No task has such an id.
      publisher_(journal.ingress_, context_.store.new_token() | TaskId{1} << 63U, *this),
      commits_(context_.memory.nodes()) {}

void Committer::add(Commit&& commit) {
    Commit& added = commits_.emplace_back(std::move(commit));
    const auto& [queued, durable] = added.settlements;
    const bool settles_stored =
        !durable.empty() ||
        std::ranges::any_of(queued, [](const Settling& one) { return one.tickets.is_stored != 0; });
    // One frame alone is all or nothing by itself.
    const Transaction& transaction = added.transaction;
    if (!added.is_replay && !added.settles_last &&
        (settles_stored || (transaction.has_persistent_ && transaction.frame_count_ > 1))) {
        write(added);
    }
    wake();
}

void Committer::write(Commit& commit) {
    StoreLink::Append append = journal_.append_for(commit.transaction.tenant_);
    commit.journal =
        storage::holder_id(append.kind, append.tenant, append.shard, append.name.view());
    commit.record = unwritten_record;
    for (const Batch& batch : commit.transaction.frames_.batches()) {
        context_.store.append(*this, commit.journal, append, batch);
    }
    std::pmr::vector<storage::Settlement> here(commit.settlements.durable, context_.memory.nodes());
    for (const auto& [tenant, run, session, tickets, owner] : commit.settlements.queued) {
        if (run == context_.settings.run && tickets.is_stored != 0 &&
            tickets.outcome == wire::Outcome::done) {
            here.push_back({tickets.line, tickets.first, tickets.end});
        }
    }
    append.settlements = here;
    context_.store.append_gap(this, commit.journal, append, Bytes(journal_.record_of(commit)));
}

void Committer::on_answer(StoreRequest& request) {
    const auto& append = std::get<StoreLink::Append>(request.body);
    if (append.frames == nullptr) {
        std::ranges::find(commits_, unwritten_record, &Commit::record)->record = append.first;
        wake();
    }
}

void Committer::run() {
    const auto before = std::pair(published_, finished_);
    for (auto next = std::next(commits_.begin(), static_cast<std::ptrdiff_t>(published_));
         next != commits_.end() && next->record != unwritten_record && publish(*next); ++next) {
        ++published_;
    }
    flush();
    if (client_ != nullptr && before != std::pair(published_, finished_)) {
        client_->wake();
    }
}

// Its settlements leave first, since they may be what makes room for its frames.
bool Committer::publish(Commit& commit) {
    if (!commit.settles_last) {
        journal_.send_settlements(commit);
    }
    publisher_.enter(commit.transaction.tenant_);
    for (auto& batches = commit.transaction.frames_.batches(); !batches.empty();
         batches.pop_front()) {
        for (const Buffer& buffer = *batches.front().buffer; offset_ < buffer.size;) {
            FrameCopy frame(buffer, offset_);
            frame.is_replayed = commit.is_replay;
            if (!publisher_.publish(frame)) {
                return false;
            }
            offset_ += static_cast<std::uint32_t>(frame.source.frame.size());
        }
        offset_ = 0;
    }
    return true;
}

void Committer::flush() {
    if (const std::optional<message::Flushed> result = publisher_.take_flush_result()) {
        if (result->outcome == FlushOutcome::store_failed) {
            flushes_at_ = context_.now + reflush_spacing;
        } else {
            finish(flushing_, *result);
        }
        flushing_ = 0;
    }
    while (published_ > 0 && flushing_ == 0 && commits_.front().journal == 0 &&
           !commits_.front().transaction.has_persistent_) {
        finish(1, {});
    }
    if (published_ > 0 && flushing_ == 0 && context_.now >= flushes_at_ &&
        publisher_.begin_flush(wire::FlushLevel::stored)) {
        flushing_ = published_;
        wake(); // There may have been nothing to wait for.
    }
}

void Committer::finish(std::size_t count, const message::Flushed& outcome) {
    if (!outcome.has_succeeded()) {
        failed_ = {failed_.first > 0 && failed_.second == finished_ ? failed_.first : finished_ + 1,
                   finished_ + count};
        failure_ = outcome;
    }
    for (; count > 0; --count, --published_, ++finished_, commits_.pop_front()) {
        journal_.send_settlements(commits_.front());
        journal_.on_stored(commits_.front());
    }
}

std::optional<message::Flushed> Committer::outcome_of(std::uint64_t commit) const {
    if (commit > finished_) {
        return std::nullopt;
    }
    return commit >= failed_.first && commit <= failed_.second ? failure_ : message::Flushed{};
}

} // namespace trunkline::dataplane
