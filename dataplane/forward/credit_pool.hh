#pragma once

#include "base/time.hh"
#include "wire/bundle.hh"
#include "wire/frame.hh"

#include <map>
#include <memory_resource>

namespace trunkline::dataplane {

/// An origin stops counting on credit that it has not used for this long. The destination waits
/// longer before it lends it to another.
inline constexpr Duration credit_lifetime = std::chrono::seconds(2);

/// The memory that one worker promises to the flows that end on it.
///
/// Flows share the `common` part, of which a tenant may have three times what is still free. A flow
/// that cannot move without more, as when a large frame must arrive whole, takes all it needs from
/// the `reserve` or nothing, so two half-arrived frames can never wait for each other.
class CreditPool {
    struct Tenant {
        std::size_t used = 0;    // Bytes of the common part.
        std::size_t holders = 0; // Leases that hold some of those.
        std::size_t leases = 0;
    };
    using Tenants = std::pmr::map<std::uint64_t, Tenant>;

public:
    /// The largest frame, cut into the smallest parts.
    static constexpr std::size_t need_max = wire::frame_bytes_max + wire::frame_bytes_max / 8;

    /// One flow's part of the pool, which goes back when the lease is destroyed.
    class Lease {
    public:
        Lease(CreditPool& pool, std::uint64_t tenant);
        Lease(const Lease&) = delete;
        Lease& operator=(const Lease&) = delete;
        ~Lease();

        std::size_t size() const { return common_ + reserve_; }

        /// An equal part for each tenant, and an equal part of that for each of its flows.
        std::size_t fair_share() const;

        /// Takes what the common part can spare, up to `amount`, and returns how much.
        std::size_t grow(std::size_t amount);

        /// Takes all of `amount` or nothing. The first flow refused is the next one served.
        bool grow_exactly(std::size_t amount);

        void shrink(std::size_t amount);
        void stop_waiting();

    private:
        void set_common(std::size_t amount);

        CreditPool& pool_;
        Tenants::iterator tenant_;
        std::size_t common_ = 0;
        std::size_t reserve_ = 0;
    };

    /// `memory_bytes` is the pool that the bundles land in.
    explicit CreditPool(std::size_t memory_bytes, std::size_t tenant_quota = SIZE_MAX,
                        std::pmr::memory_resource* memory = std::pmr::get_default_resource());

    std::size_t leased() const { return common_used_ + reserve_used_; }

private:
    std::size_t common_bytes_;
    std::size_t reserve_bytes_;
    std::size_t common_used_ = 0;
    std::size_t reserve_used_ = 0;
    std::size_t tenant_bytes_max_;
    Tenants tenants_;
    std::size_t tenants_holding_ = 0;
    const Lease* first_refused_ = nullptr;
};

} // namespace trunkline::dataplane
