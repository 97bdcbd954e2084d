#pragma once

#include "base/bytes.hh"

#include <map>
#include <memory>
#include <string>

namespace trunkline::ctrl {

/// Bounds the memory of the calls and answers that the gateway holds, in all and for each tenant.
class Budget {
public:
    static constexpr std::size_t bookkeeping_bytes = kib;

    /// The bytes count for as long as this lives. The budget must outlive it.
    using Claim = std::shared_ptr<const void>;

    /// Answers may go further, since they are what frees the calls.
    enum class For : std::uint8_t { call = 1, answer = 2 };

    /// Null if there is no room.
    Claim claim(const std::string& tenant, std::size_t payload_bytes, For what) {
        const std::size_t bytes = payload_bytes + bookkeeping_bytes;
        const auto scale = static_cast<std::size_t>(what);
        const auto held = by_tenant_.find(tenant);
        if (total_ >= scale * total_max ||
            (held != by_tenant_.end() && held->second >= scale * tenant_max)) {
            return nullptr;
        }
        total_ += bytes;
        by_tenant_[tenant] += bytes;
        return {this, [this, tenant, bytes](const void*) {
                    total_ -= bytes;
                    by_tenant_[tenant] -= bytes;
                    if (by_tenant_[tenant] == 0) {
                        by_tenant_.erase(tenant);
                    }
                }};
    }

private:
    static constexpr std::size_t tenant_max = 32 * mib;
    static constexpr std::size_t total_max = 256 * mib;

    std::map<std::string, std::size_t> by_tenant_;
    std::size_t total_ = 0;
};

} // namespace trunkline::ctrl
