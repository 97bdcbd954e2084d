#pragma once

#include "dataplane/runtime/work_share.hh"
#include "dataplane/runtime/worker_queues.hh"
#include "dataplane/settings.hh"

#include <map>

namespace trunkline::dataplane {

/// Limits one tenant's use of one pool: ask admits(), allocate, then charge(). It may hold three
/// times what is still free, so a lone tenant can use most of the pool and still leave some.
class TenantQuota final : private BufferOwner {
public:
    TenantQuota(BufferPool& pool, std::size_t quota) : pool_(pool), quota_(quota) {}
    TenantQuota(const TenantQuota&) = delete;
    TenantQuota& operator=(const TenantQuota&) = delete;

    /// An eighth is kept for telemetry, whose publishers must not wait for bulk.
    bool admits(std::size_t bytes, wire::Tier tier) const;

    /// Counts buffers of this pool against the tenant until they are freed. `buffers` may be null.
    BufferRef charge(BufferRef buffers, wire::Tier tier = wire::Tier::bulk);

    BufferPool& pool() const { return pool_; }
    std::size_t held() const { return held_; }
    bool is_past_half() const { return held_ > std::min(quota_ / 2, free_bytes()); }
    Pressure pressure() const;

private:
    /// Owns the telemetry buffers, so that their return can be told from the others'.
    struct Reserve final : BufferOwner {
        explicit Reserve(TenantQuota& whole) : quota(whole) {}
        void reclaim(Buffer& buffer) override;

        TenantQuota& quota;
        std::size_t held = 0;
    };

    std::size_t free_bytes() const { return pool_.total_bytes() - pool_.used_bytes(); }
    void reclaim(Buffer& buffer) override;

    BufferPool& pool_;
    BufferOwner* lender_ = nullptr;
    std::size_t quota_;
    std::size_t held_ = 0;
    Reserve reserve_{*this};
};

/// What one tenant holds on one worker.
struct Account {
    Account(BufferPool& published_pool, BufferPool& received_pool, std::size_t quota,
            Scheduler& scheduler)
        : published(published_pool, quota), received(received_pool, quota), matching(scheduler) {}

    TenantQuota published;
    TenantQuota received;
    WorkShare matching;
    std::size_t gathering_bytes = 0;   // Of the large frames that its clients are sending.
    std::size_t transaction_bytes = 0; // Of its transactions, until they have taken effect.
    TaskId first_to_grow = 0;          // That client's frame may pass the limit on those.
    std::size_t entry_bytes = 0;       // Of its subscriptions' queues, without the frames.
    unsigned users = 0;                // Each AccountUse.

    Pressure told = Pressure::none;
    std::uint64_t tight_on = 0; // A bit for each worker: its subscribers hold buffers of any.
    std::uint64_t full_on = 0;
};

/// Keeps an account from being closed.
class AccountUse {
public:
    explicit AccountUse(Account& account) : account_(account) { ++account.users; }
    AccountUse(const AccountUse&) = delete;
    AccountUse& operator=(const AccountUse&) = delete;
    ~AccountUse() { --account_.users; }

    Account& operator*() const { return account_; }
    Account* operator->() const { return &account_; }

private:
    Account& account_;
};

/// Turns a shortage of memory into back-pressure on the tenant that causes it.
class Accounts {
public:
    Accounts(const Settings& settings, BufferPool& published, BufferPool& received,
             Scheduler& scheduler, std::pmr::memory_resource* memory)
        : settings_(settings), published_(published), received_(received), scheduler_(scheduler),
          accounts_(memory) {}

    Account& operator[](TenantId tenant) {
        return accounts_
            .try_emplace(tenant, published_, received_, settings_.tenant_memory_bytes, scheduler_)
            .first->second;
    }

    /// How far one of the tenant's subscriptions may be behind just now.
    std::size_t behind_bytes_max(const Account& account) const {
        return std::min(is_short(account) ? mib : SIZE_MAX, settings_.subscriber_buffer_bytes);
    }
    /// True if it has no room for what a subscription that is behind still gets.
    bool is_exhausted(const Account& account) const {
        return account.full_on != 0 || everyones_ == Pressure::full;
    }
    bool is_short(const Account& account) const {
        return account.tight_on != 0 || everyones_ != Pressure::none;
    }
    std::size_t size() const { return accounts_.size(); }
    bool is_anyone_short() const { return is_anyone_short_; }

    void on_pressure(unsigned worker, const message::Pressed& pressed);
    void on_tick(unsigned worker, Mailbox& mailbox);

private:
    Pressure pressure_on(const Account& account) const;

    const Settings& settings_;
    BufferPool& published_;
    BufferPool& received_;
    Scheduler& scheduler_;
    std::pmr::map<TenantId, Account> accounts_;
    Pressure everyones_ = Pressure::none;
    bool is_anyone_short_ = false;
};

} // namespace trunkline::dataplane
