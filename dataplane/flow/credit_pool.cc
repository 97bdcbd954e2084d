#include "dataplane/flow/credit_pool.hh"

#include <cassert>

namespace trunkline::dataplane {

// A buffer can be twice the size of its bundle, and subscribers hold buffers that credit no longer
// covers, so well under half of the memory is promised.
CreditPool::CreditPool(std::size_t memory_bytes)
    : common_bytes_(memory_bytes / 5), reserve_bytes_(std::max(memory_bytes / 5, need_max)) {}

CreditPool::Lease::~Lease() {
    shrink(size());
    stop_waiting();
}

std::size_t CreditPool::Lease::grow(std::size_t amount) {
    amount = std::min(amount, pool_.common_bytes_ - pool_.common_used_);
    pool_.holders_ += common_ == 0 && amount > 0 ? 1 : 0;
    common_ += amount;
    pool_.common_used_ += amount;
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

    const std::size_t from_common = amount - from_reserve;
    common_ -= from_common;
    pool_.common_used_ -= from_common;
    pool_.holders_ -= common_ == 0 && from_common > 0 ? 1 : 0;
}

void CreditPool::Lease::stop_waiting() {
    if (pool_.first_refused_ == this) {
        pool_.first_refused_ = nullptr;
    }
}

} // namespace trunkline::dataplane
