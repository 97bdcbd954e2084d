#pragma once

#include "dataplane/deliver/subscriber.hh"
#include "dataplane/queue/frame_copy.hh"

#include <map>

namespace trunkline::dataplane {

class Committer;
class Journal;

/// Frames and settlements that are kept until their commit. They are all of one tenant.
class Transaction {
public:
    Transaction(Context& context, TenantId tenant);
    Transaction(Transaction&& other) noexcept;
    ~Transaction();

    /// False if it must wait for memory. What it cannot take dooms it.
    bool add(TenantId tenant, FrameCopy frame);
    void settle(std::uint32_t subscription, std::uint64_t first, std::uint64_t last,
                wire::Outcome outcome);
    /// Its commit will fail for the first such reason.
    void doom(std::string_view reason) {
        if (fault_.empty()) {
            fault_ = reason;
        }
    }
    /// It goes through the journal even if none of its frames is persistent.
    void make_persistent() { has_persistent_ = true; }

private:
    friend struct Commit;
    friend class Committer;
    friend class Journal;
    friend class Transactions;

    struct Settlement {
        std::uint32_t subscription;
        std::uint64_t first;
        std::uint64_t last;
        wire::Outcome outcome;
    };

    void count(std::size_t bytes);

    Context& context_;
    const TenantId tenant_;
    const AccountUse account_;
    BatchWriter frames_;
    std::uint64_t frame_count_ = 0;
    std::size_t bytes_ = 0;
    bool has_persistent_ = false;
    std::pmr::vector<Settlement> settlements_;
    std::pmr::string fault_;
};

/// One client's transactions, by whatever its protocol calls them. Their commits take effect in
/// order, and go on if the client leaves.
class Transactions {
public:
    Transactions(Journal& journal, Job& client, Subscriber& subscriber, TenantId tenant);

    // Each returns why not, or nothing. A commit that fails here has been rolled back. With
    // `gives_back`, a rollback has the queued frames that it settled dealt again.
    std::string_view begin(std::string_view key);
    std::string_view commit(std::string_view key, bool gives_back = false);
    std::string_view rollback(std::string_view key, bool gives_back = false);
    Transaction* find(std::string_view key);
    /// Those that are open and have frames will fail at their commits.
    void doom_sends(std::string_view reason) {
        for (auto& [key, transaction] : open_) {
            transaction.doom(transaction.frame_count_ > 0 ? reason : "");
        }
    }

    /// Commits are counted from 1. The client's job is woken as they get on.
    std::uint64_t commits() const { return commits_; }
    /// Nothing while it is under way.
    std::optional<message::Flushed> outcome_of(std::uint64_t commit) const;
    bool is_committing() const { return !outcome_of(commits_); }
    /// True while the client should ask for no more commits.
    bool is_backed_up() const;
    /// On the worker, when the client goes.
    void close();

private:
    Journal& journal_;
    Job& client_;
    Subscriber& subscriber_;
    const TenantId tenant_;
    std::pmr::map<std::pmr::string, Transaction, std::less<>> open_;
    std::pmr::string fault_; // Of the last commit.
    Committer* committer_ = nullptr;
    std::uint64_t commits_ = 0;
};

} // namespace trunkline::dataplane
