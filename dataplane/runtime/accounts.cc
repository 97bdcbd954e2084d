#include "dataplane/runtime/accounts.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t held_per_free = 3;
constexpr unsigned tight_percent = 90;

/// Many tenants together, or slabs that a few small buffers pin, can still fill a pool.
Pressure pressure_at(unsigned percent_used) {
    return percent_used > 96              ? Pressure::full
           : percent_used > tight_percent ? Pressure::tight
                                          : Pressure::none;
}

} // namespace

bool TenantQuota::admits(std::size_t bytes, wire::Tier tier) const {
    if (bytes > free_bytes()) {
        return false;
    }
    const std::size_t limit = std::min(quota_, held_per_free * (free_bytes() - bytes));
    // Bulk can be past its part by a whole large frame.
    return tier == wire::Tier::telemetry ? held_ <= limit || reserve_.held <= limit / 8
                                         : held_ <= limit / 8 * 7;
}

BufferRef TenantQuota::charge(BufferRef buffers, wire::Tier tier) {
    const bool is_reserved = tier == wire::Tier::telemetry;
    BufferOwner* const owner = is_reserved ? static_cast<BufferOwner*>(&reserve_) : this;
    for (Buffer* part = buffers.get(); part != nullptr; part = part->next.get()) {
        assert(lender_ == nullptr || part->owner == lender_); // Of our pool, and charged once.
        lender_ = std::exchange(part->owner, owner);
        held_ += part->capacity;
        reserve_.held += is_reserved ? part->capacity : 0;
    }
    return buffers;
}

void TenantQuota::Reserve::reclaim(Buffer& buffer) {
    held -= buffer.capacity;
    quota.reclaim(buffer);
}

void TenantQuota::reclaim(Buffer& buffer) {
    assert(held_ >= reserve_.held + buffer.capacity);
    held_ -= buffer.capacity;
    lender_->reclaim(buffer);
}

Pressure TenantQuota::pressure() const {
    const std::size_t limit = std::min(quota_, held_per_free * free_bytes());
    return held_ > limit / 8 * 7 ? Pressure::full
           : held_ > limit / 2   ? Pressure::tight
                                 : Pressure::none;
}

Pressure Accounts::pressure_on(const Account& account) const {
    const bool has_many_entries = account.entry_bytes > settings_.memory_bytes / 16;
    return std::max({account.published.pressure(), account.received.pressure(),
                     has_many_entries ? Pressure::full : Pressure::none});
}

void Accounts::on_pressure(unsigned worker, const message::Pressed& pressed) {
    Account& account = (*this)[pressed.tenant];
    const std::uint64_t bit = std::uint64_t{1} << worker;
    account.tight_on = (account.tight_on & ~bit) | (pressed.level >= Pressure::tight ? bit : 0);
    account.full_on = (account.full_on & ~bit) | (pressed.level == Pressure::full ? bit : 0);
}

void Accounts::on_tick(unsigned worker, Mailbox& mailbox) {
    // Every worker reads this cache line, so it changes only while that matters.
    const unsigned percent = std::max(published_.percent_used(), received_.percent_used());
    mailbox.worker_queues().set_fullness(worker, percent > tight_percent ? percent : 0);
    everyones_ = pressure_at(mailbox.worker_queues().highest_fullness());
    is_anyone_short_ = false;
    for (auto& [tenant, account] : accounts_) {
        if (const Pressure level = pressure_on(account);
            std::exchange(account.told, level) != level) {
            for (unsigned to = 0; to < settings_.workers; ++to) {
                mailbox.post(to, message::Pressed{tenant, level});
            }
        }
        is_anyone_short_ |= is_short(account);
    }
    std::erase_if(accounts_, [](const auto& entry) {
        const Account& account = entry.second;
        return account.users == 0 && account.tight_on == 0 &&
               account.published.held() + account.received.held() == 0;
    });
}

} // namespace trunkline::dataplane
