#include "dataplane/queue/journal.hh"

#include "base/text/decimal.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t dead_letters_under_way_max = 1024;
constexpr Duration payment_spacing = std::chrono::seconds(3);
/// An owner that stays away for longer deals those frames again, marked.
constexpr std::uint64_t debt_lifetime_ms = std::chrono::milliseconds(std::chrono::days(7)).count();

std::uint64_t token_of(storage::HolderId journal, std::uint64_t record) {
    return mix(journal, record);
}

} // namespace

Journal::Journal(Context& context, Ingress& ingress, Exchange& exchange)
    : context_(context), ingress_(ingress), exchange_(exchange),
      committers_(context.memory.nodes()), own_committers_(context.memory.nodes()),
      open_(context.memory.nodes()), replays_(context.memory.nodes()) {}

Committer& Journal::own_committer(TenantId tenant, bool is_for_dead_letters) {
    Committer*& known = own_committers_[{tenant, is_for_dead_letters}];
    return *(known = known != nullptr ? known : &add_committer(nullptr));
}

bool Journal::bury(TenantId tenant, const Queued& entry, std::int32_t route,
                   std::string_view cause) {
    Committer& committer = own_committer(tenant, true);
    FrameCopy copy(*entry.buffer, entry.offset);
    const auto origin = wire::Destination::of(copy.fields.topic);
    const FixedString<2 * wire::topic_bytes_max> path{origin.prefix_in(wire::path_spelling),
                                                      origin.bare_name};
    // Under ActiveMQ's names.
    const std::array<wire::Property, 2> added{
        {{"original-destination", path.view()}, {"dlqDeliveryFailureCause", cause}}};
    copy.added = added;
    copy.fields.topic = wire::dead_letter_queue;
    copy.fields.key_hash = wire::route_of(wire::dead_letter_queue);
    copy.fields.expires_at_ms = 0;
    copy.fields.repeatable = copy.is_replayed = false;

    Transaction transaction(context_, tenant);
    if (committer.backlog() >= dead_letters_under_way_max ||
        !transaction.frames_.add(copy, transaction.account_->published)) {
        return false;
    }
    transaction.has_persistent_ = true;
    Commit commit(std::move(transaction));
    commit.settles_last = true;
    commit.settlements.queued.push_back({tenant,
                                         context_.settings.run,
                                         0,
                                         {entry.line->id, entry.number, entry.number + 1, route}});
    committer.add(std::move(commit));
    return true;
}

StoreLink::Append Journal::append_for(TenantId tenant) const {
    return {storage::HolderKind::journal,
            tenant,
            static_cast<std::uint16_t>(context_.worker),
            {Decimal(context_.settings.run).view()}};
}

std::pmr::vector<std::byte> Journal::record_of(const Commit& commit) const {
    std::pmr::vector<std::byte> record(context_.memory.nodes());
    const auto add = [&record](Bytes bytes) {
        record.insert(record.end(), bytes.begin(), bytes.end());
    };
    add(object_bytes(RecordHead{commit.transaction.frame_count_, wall_clock_ms()}));
    for (const Settling& one : commit.settlements.queued) {
        if (is_debt(one)) {
            add(object_bytes(Debt{one.owner, one.tenant, one.session, one.tickets}));
        }
    }
    return record;
}

// The record itself settles what is done with here.
bool Journal::is_debt(const Settling& settling) const {
    return settling.tickets.is_stored != 0 && (settling.run != context_.settings.run ||
                                               settling.tickets.outcome != wire::Outcome::done);
}

void Journal::send_settlements(Commit& commit) {
    const std::uint64_t token = token_of(commit.journal, commit.record);
    Open* open = nullptr;
    if (commit.journal != 0 && !open_.contains(token)) {
        open = &open_
                    .emplace(token, Open{commit.journal, commit.record, wall_clock_ms(),
                                         Debts(context_.memory.nodes())})
                    .first->second;
    }
    for (const Settling& one : commit.settlements.queued) {
        if (open != nullptr && is_debt(one)) {
            open->debts.emplace(open->debts.size(),
                                Debt{one.owner, one.tenant, one.session, one.tickets});
        } else {
            exchange_.send(
                one.tenant, one.run,
                {.kind = wire::Note::Kind::settle, .session = one.session, .tickets = one.tickets});
        }
    }
    commit.settlements.queued.clear();
    if (open != nullptr) {
        pay(token, *open);
    }
}

void Journal::pay(std::uint64_t token, Open& open) {
    for (const auto& [index, debt] : open.debts) {
        wire::RunId run =
            debt.owner == hash_of(context_.table->self.view()) ? context_.settings.run : 0;
        for (const Destination& other : context_.table->destinations) {
            run = other.reach == Reach::routed && hash_of(other.name.view()) == debt.owner
                      ? other.run
                      : run;
        }
        if (run != 0) {
            open.sent_at = context_.now;
            exchange_.send(debt.tenant, run,
                           {.kind = wire::Note::Kind::commit,
                            .consumer = {context_.worker},
                            .session = debt.session,
                            .count = token,
                            .bytes = index,
                            .tickets = debt.tickets});
        }
    }
}

void Journal::on_stored(const Commit& commit) {
    if (commit.journal == 0) {
        return;
    }
    if (const std::uint64_t frames = commit.transaction.frame_count_; frames > 0) {
        context_.store.send(nullptr, commit.journal,
                            storage::request::Settle{commit.record - frames, commit.record});
    }
    const auto open = open_.find(token_of(commit.journal, commit.record));
    open->second.are_frames_stored = true;
    close_if_done(open);
}

void Journal::on_settled(const wire::Note& note) {
    if (const auto open = open_.find(note.count); open != open_.end()) {
        open->second.debts.erase(note.bytes);
        close_if_done(open);
    }
}

void Journal::close_if_done(std::pmr::map<std::uint64_t, Open>::iterator open) {
    const Open& done = open->second;
    if (done.are_frames_stored && done.debts.empty()) {
        context_.store.send(nullptr, done.journal,
                            storage::request::Settle{done.record, done.record + 1});
        open_.erase(open);
    }
}

void Journal::on_tick() {
    std::erase_if(own_committers_, [](const auto& entry) { return entry.second->is_over(); });
    committers_.remove_if([](const Committer& one) { return one.is_over(); });
    for (Committer& committer : committers_) {
        if (!committer.is_idle()) {
            committer.wake();
        }
    }
    read_next();
    if (context_.now - reviewed_at_ < payment_spacing / 16) {
        return;
    }
    reviewed_at_ = context_.now;
    const std::uint64_t now_ms = wall_clock_ms();
    for (auto next = open_.begin(); next != open_.end();) {
        auto& [token, open] = *next;
        if (open.written_ms + debt_lifetime_ms < now_ms) {
            open.debts.clear();
        } else if (context_.now - open.sent_at >= payment_spacing) {
            pay(token, open);
        }
        close_if_done(next++);
    }
}

bool Journal::holds_frames() const {
    return !std::ranges::all_of(committers_, &Committer::is_idle);
}

void Journal::resume(const command::ResumeQueue& resume) {
    replays_.push_back({storage::holder_id(resume.kind, resume.tenant, resume.shard, resume.name),
                        std::nullopt, resume.tenant, resume.standing.first, resume.standing.first});
}

// Frames must wait until it is known who wants them, and settlements until their owners are known.
void Journal::read_next() {
    if (!replays_.empty() && !awaits_answers() && !context_.table->is_joining) {
        context_.store.send(this, replays_.front().journal,
                            storage::request::Read{1, replays_.front().next});
    }
}

void Journal::on_answer(StoreRequest& request) {
    Replay& first = replays_.front();
    const storage::Page* const page = std::get<storage::request::Read>(request.body).page;
    if (page == nullptr) { // Frames without a record were never committed.
        context_.store.send(nullptr, first.journal,
                            storage::request::Settle{first.frames_from, first.next});
        context_.store.send(nullptr, first.journal, storage::request::Close{});
        replays_.pop_front();
        return read_next();
    }
    const bool has_taken_all =
        std::ranges::all_of(page->pieces, [&](const storage::Page::Piece& piece) {
            return replay(first, piece, page->bytes_of(piece));
        });
    context_.store.send(nullptr, first.journal, storage::request::Ask{}, page);
    if (has_taken_all) {
        read_next();
    }
}

/// False if memory is short.
bool Journal::replay(Replay& replay, const storage::Page::Piece& piece, Bytes bytes) {
    using Kind = storage::Page::Piece::Kind;
    if (!replay.commit) {
        replay.commit.emplace(Transaction(context_, replay.tenant));
    }
    Commit& commit = *replay.commit;
    if (piece.kind == Kind::frames) {
        const std::optional<Batch> batch =
            Batch::copy_of(bytes, commit.transaction.account_->published);
        if (!batch) {
            return false;
        }
        commit.transaction.frames_.batches().push_back(*batch);
    }
    replay.next = piece.first + piece.count;
    if (piece.kind != Kind::gap) {
        return true;
    }
    ByteReader record(bytes);
    const auto head = record.read<RecordHead>();
    // Frames before its own have lost their record to damage.
    for (auto& batches = commit.transaction.frames_.batches(); !batches.empty();) {
        std::uint64_t count = 0;
        for (const Batch& batch : batches) {
            count += batch.frames;
        }
        if (count <= head.frames) {
            break;
        }
        batches.pop_front();
    }
    Open open{replay.journal, piece.first, head.written_ms, Debts(context_.memory.nodes())};
    while (!record.rest().empty()) {
        open.debts.emplace(open.debts.size(), record.read<Debt>());
    }
    commit.transaction.frame_count_ = piece.first - std::exchange(replay.frames_from, replay.next);
    commit.journal = replay.journal;
    commit.record = piece.first;
    commit.is_replay = true;
    const std::uint64_t token = token_of(commit.journal, commit.record);
    pay(token, open_.emplace(token, std::move(open)).first->second);
    own_committer(replay.tenant, false).add(std::move(commit));
    replay.commit.reset();
    return true;
}

} // namespace trunkline::dataplane
