#include "dataplane/queue/transaction.hh"

#include "base/text/decimal.hh"
#include "dataplane/queue/journal.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t open_transactions_max = 1024;
constexpr std::size_t transaction_key_bytes_max = 512;
/// Runs of frames, in one transaction.
constexpr std::size_t settlements_max = 16384;
constexpr std::string_view too_many_settlements =
    "a transaction can settle at most 16,384 separate runs of frames";
constexpr std::string_view no_such_transaction = "there is no such transaction";

} // namespace

Transaction::Transaction(Context& context, TenantId tenant)
    : context_(context), tenant_(tenant), account_(context.accounts[tenant]),
      frames_(context.memory.nodes()), settlements_(context.memory.nodes()),
      fault_(context.memory.nodes()) {}

Transaction::Transaction(Transaction&& other) noexcept
    : context_(other.context_), tenant_(other.tenant_), account_(*other.account_),
      frames_(std::move(other.frames_)), frame_count_(other.frame_count_),
      bytes_(std::exchange(other.bytes_, 0)), has_persistent_(other.has_persistent_),
      settlements_(std::move(other.settlements_)), fault_(std::move(other.fault_)) {}

Transaction::~Transaction() {
    account_->transaction_bytes -= bytes_;
}

void Transaction::count(std::size_t bytes) {
    bytes_ += bytes;
    account_->transaction_bytes += bytes;
    ++frame_count_;
}

// Open transactions give nothing back, so they must leave the tenant room for everything else. Each
// frame gets an identity, since a restart may publish it again.
bool Transaction::add(TenantId tenant, FrameCopy frame) {
    const Settings& settings = context_.settings;
    const std::size_t bytes_max =
        std::min(settings.memory_bytes / 2, settings.tenant_memory_bytes) / 4;
    if (tenant != tenant_) {
        doom("a transaction cannot send to another tenant");
    } else if (frame.fields.head_bytes() > wire::queued_head_bytes_max + wire::topic_bytes_max) {
        doom("in a transaction, a frame's topic and properties can have 31 KiB at most");
    } else if (account_->transaction_bytes + frame.size() > bytes_max) {
        doom("the tenant's open transactions have used an eighth of worker_memory_bytes");
    }
    if (!fault_.empty()) {
        context_.counters.frame_drops[FrameDrop::refused].add();
        return true;
    }
    const wire::Property identity{
        wire::identity_property,
        static_cast<std::int64_t>(mix(settings.run, context_.store.new_token()))};
    if (!std::exchange(frame.fields.repeatable, true)) {
        frame.added = {&identity, 1};
    }
    if (!frames_.add(frame, account_->published)) {
        return false;
    }
    count(frame.size());
    has_persistent_ |= wire::is_persistent(frame.fields.properties);
    return true;
}

void Transaction::settle(std::uint32_t subscription, std::uint64_t first, std::uint64_t last,
                         wire::Outcome outcome) {
    if (Settlement* const before = settlements_.empty() ? nullptr : &settlements_.back();
        before != nullptr && before->subscription == subscription && before->outcome == outcome &&
        first <= before->last + 1 && last + 1 >= before->first) {
        *before = {subscription, std::min(first, before->first), std::max(last, before->last),
                   outcome};
    } else if (settlements_.size() < settlements_max) {
        settlements_.push_back({subscription, first, last, outcome});
    } else {
        doom(too_many_settlements);
    }
}

Transactions::Transactions(Journal& journal, Job& client, Subscriber& subscriber, TenantId tenant)
    : journal_(journal), client_(client), subscriber_(subscriber), tenant_(tenant),
      open_(journal.context().memory.nodes()), fault_(open_.get_allocator()) {}

Transaction* Transactions::find(std::string_view key) {
    const auto found = open_.find(key);
    return found != open_.end() ? &found->second : nullptr;
}

std::string_view Transactions::begin(std::string_view key) {
    if (open_.size() >= open_transactions_max || key.size() > transaction_key_bytes_max) {
        return "a connection can have 1,024 transactions open, with ids of 512 bytes at most";
    }
    const bool is_new =
        open_.try_emplace(std::pmr::string(key, open_.get_allocator()), journal_.context(), tenant_)
            .second;
    return is_new ? "" : "that transaction has begun already";
}

std::string_view Transactions::rollback(std::string_view key, bool gives_back) {
    const auto found = open_.find(key);
    if (found == open_.end()) {
        return no_such_transaction;
    }
    for (const Transaction::Settlement& one : found->second.settlements_) {
        if (gives_back) {
            subscriber_.settle(one.subscription, one.first, one.last, wire::Outcome::released);
        }
    }
    open_.erase(found);
    return {};
}

std::string_view Transactions::commit(std::string_view key, bool gives_back) {
    const auto found = open_.find(key);
    if (found == open_.end()) {
        return no_such_transaction;
    }
    Transaction& transaction = found->second;
    for (const Transaction::Settlement& one : transaction.settlements_) {
        if (!subscriber_.has(one.subscription)) {
            transaction.doom(
                "a subscription whose frames it settled has ended, and given them back");
        }
    }
    if (journal_.context().store.is_failing() &&
        (transaction.has_persistent_ || !transaction.settlements_.empty())) {
        transaction.doom("the store is full or has failed");
    }
    if (!transaction.fault_.empty()) {
        fault_.assign("the transaction was rolled back: ").append(transaction.fault_);
        rollback(key, gives_back);
        return fault_;
    }
    Commit commit(std::move(transaction));
    open_.erase(found);
    for (const auto& [subscription, first, last, outcome] : commit.transaction.settlements_) {
        subscriber_.collect(subscription, first, last, outcome, commit.settlements);
    }
    committer_ = committer_ != nullptr ? committer_ : &journal_.add_committer(&client_);
    committer_->add(std::move(commit));
    ++commits_;
    return {};
}

std::optional<message::Flushed> Transactions::outcome_of(std::uint64_t commit) const {
    return committer_ != nullptr ? committer_->outcome_of(commit) : message::Flushed{};
}

bool Transactions::is_backed_up() const {
    return committer_ != nullptr && committer_->backlog() >= open_transactions_max;
}

void Transactions::close() {
    open_.clear();
    if (committer_ != nullptr) {
        std::exchange(committer_, nullptr)->disown();
    }
}

} // namespace trunkline::dataplane
