#include "dataplane/forward/credit_pool.hh"

namespace trunkline::dataplane {

// A buffer can be twice the size of its bundle, and subscribers hold buffers that credit no longer
// covers, so well under half of the memory is promised.
CreditPool::CreditPool(std::size_t memory_bytes, std::size_t tenant_quota,
                       std::pmr::memory_resource* memory)
    : common_bytes_(memory_bytes / 4), reserve_bytes_(std::max(memory_bytes / 5, need_max)),
      tenant_bytes_max_(tenant_quota / 4), tenants_(memory) {}

CreditPool::Lease::Lease(CreditPool& pool, std::uint64_t tenant)
    : pool_(pool), tenant_(pool.tenants_.try_emplace(tenant).first) {
    ++tenant_->second.leases;
}

CreditPool::Lease::~Lease() {
    shrink(size());
    stop_waiting();
    if (--tenant_->second.leases == 0) {
        assert(tenant_->second.used == 0 && tenant_->second.holders == 0);
        pool_.tenants_.erase(tenant_);
    }
}

std::size_t CreditPool::Lease::fair_share() const {
    const std::size_t per_tenant =
        pool_.common_bytes_ / 4 * 3 / std::max<std::size_t>(pool_.tenants_holding_, 1);
    return std::min(per_tenant, pool_.tenant_bytes_max_) /
           std::max<std::size_t>(tenant_->second.holders, 1);
}

void CreditPool::Lease::set_common(std::size_t amount) {
    Tenant& tenant = tenant_->second;
    pool_.tenants_holding_ -= tenant.holders > 0 ? 1 : 0;
    tenant.holders = tenant.holders - (common_ > 0 ? 1 : 0) + (amount > 0 ? 1 : 0);
    pool_.tenants_holding_ += tenant.holders > 0 ? 1 : 0;
    tenant.used = tenant.used - common_ + amount;
    pool_.common_used_ = pool_.common_used_ - common_ + amount;
    common_ = amount;
    assert(tenant.used <= pool_.common_used_ && pool_.common_used_ <= pool_.common_bytes_);
}

std::size_t CreditPool::Lease::grow(std::size_t amount) {
    const std::size_t used = tenant_->second.used;
    const std::size_t left_by_others = pool_.common_bytes_ - pool_.common_used_ + used;
    const std::size_t limit = std::min(left_by_others / 4 * 3, pool_.tenant_bytes_max_);
    amount = std::min(amount, limit - std::min(limit, used));
    set_common(common_ + amount);
    return amount;
}

bool CreditPool::Lease::grow_exactly(std::size_t amount) {
    // One bundle's worth may pass the line, so that a large frame's wait holds up no small ones.
    const bool is_next = pool_.first_refused_ == nullptr || pool_.first_refused_ == this ||
                         amount + reserve_ <= wire::credit_initial;
    if (!is_next || pool_.reserve_used_ + amount > pool_.reserve_bytes_) {
        pool_.first_refused_ = pool_.first_refused_ != nullptr ? pool_.first_refused_ : this;
        return false;
    }
    stop_waiting();
    reserve_ += amount;
    pool_.reserve_used_ += amount;
    return true;
}

void CreditPool::Lease::shrink(std::size_t amount) {
    assert(amount <= size());
    const std::size_t from_reserve = std::min(amount, reserve_);
    reserve_ -= from_reserve;
    pool_.reserve_used_ -= from_reserve;
    set_common(common_ - (amount - from_reserve));
}

void CreditPool::Lease::stop_waiting() {
    if (pool_.first_refused_ == this) {
        pool_.first_refused_ = nullptr;
    }
}

} // namespace trunkline::dataplane
