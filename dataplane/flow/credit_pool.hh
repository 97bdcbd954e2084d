#pragma once

#include "wire/bundle.hh"
#include "wire/frame.hh"
#include "wire/time.hh"

namespace trunkline::dataplane {

/// An origin stops counting on credit that it has not used for this long. The destination waits
/// longer before it lends it to another.
inline constexpr Duration credit_lifetime = std::chrono::seconds(2);

/// The memory that one worker promises to the flows that end on it.
///
/// Flows share the `common` part. A flow that cannot move without more, as when a large frame must
/// arrive whole, takes all it needs from the `reserve` or nothing, so two half-arrived frames can
/// never wait for each other.
class CreditPool {
public:
    /// The largest frame, cut into the smallest parts.
    static constexpr std::size_t need_max = wire::frame_bytes_max + wire::frame_bytes_max / 8;

    /// What one flow has taken.
    class Lease {
    public:
        explicit Lease(CreditPool& pool) : pool_(pool) {}
        Lease(const Lease&) = delete;
        Lease& operator=(const Lease&) = delete;
        ~Lease();

        std::size_t size() const { return common_ + reserve_; }

        /// Takes what the common part can spare, up to `amount`, and returns how much.
        std::size_t grow(std::size_t amount);

        /// Takes all of `amount` or nothing. The first flow refused is the next one served.
        bool grow_exactly(std::size_t amount);

        void shrink(std::size_t amount);
        void stop_waiting();

    private:
        CreditPool& pool_;
        std::size_t common_ = 0;
        std::size_t reserve_ = 0;
    };

    /// `memory_bytes` is the pool that the bundles land in.
    explicit CreditPool(std::size_t memory_bytes);

    std::size_t fair_share() const { return common_bytes_ / std::max<std::size_t>(holders_, 1); }
    std::size_t leased() const { return common_used_ + reserve_used_; }

private:
    std::size_t common_bytes_;
    std::size_t reserve_bytes_;
    std::size_t common_used_ = 0;
    std::size_t reserve_used_ = 0;
    std::size_t holders_ = 0; // Of the common part.
    const Lease* first_refused_ = nullptr;
};

} // namespace trunkline::dataplane
