#pragma once

#include "dataplane/deliver/delivery_queue.hh"
#include "dataplane/spool/store_reader.hh"

namespace trunkline::dataplane {

class Subscription;

/// A subscription's frames in the store. A durable one only reads them here, and its client settles
/// them. A plain one that has stalled writes them too, and they are settled as they are read.
class SubscriptionSpool final : private StoreUser {
public:
    /// Without a holder it is a plain one's.
    SubscriptionSpool(Context& context, Account& account, Subscription& subscription,
                      std::optional<storage::HolderId> durable_holder);
    SubscriptionSpool(const SubscriptionSpool&) = delete;
    SubscriptionSpool& operator=(const SubscriptionSpool&) = delete;
    ~SubscriptionSpool() { flush_settlement(); }

    /// False while the store has enough to write.
    bool has_room() const;
    void append(const Batch& batch, const Picks& picks, std::uint32_t offset, std::uint32_t frames);
    void append(const Gap& gap);

    std::optional<Delivery::Item> pop(std::uint64_t frames_max);
    /// The client has been given frames that are not from here. They have their place in its count.
    void note_others(std::uint32_t frames) { handed_ += frames; }
    void note_seen(std::uint64_t count);
    /// By the client's count of its frames, from 1.
    void settle(std::uint64_t first, std::uint64_t last);
    storage::Settlement settlement_of(std::uint64_t first, std::uint64_t last) const;
    void on_tick();
    bool needs_ticks() const { return lacks_memory_ || standing_.is_full; }
    /// True if a client that settles out of order has left the store much to do.
    bool is_congested() const { return settlements_sent_ > 4096; }

    /// True if it has used its share, or the store fails.
    bool is_full() const {
        return standing_.is_full || (!is_durable_ && context_.store.is_failing());
    }
    /// Of a plain one.
    bool is_drained() const { return !is_durable_ && read_until_ >= appended_; }
    std::uint64_t frames() const { return appended_ - std::min(appended_, read_until_); }
    std::size_t bytes() const {
        return is_drained() ? 0 : std::max<std::int64_t>(bytes_, is_durable_ ? 0 : 1);
    }

private:
    /// Frames that have been given one after another, and have such numbers too.
    struct Run {
        std::uint64_t number;       // Of the first.
        std::uint64_t settles_from; // With the first go the gaps before it.
        std::uint64_t frames = 0;
    };

    void on_answer(StoreRequest& request) override;
    std::optional<Delivery::Frames> take_frames(const storage::Page::Piece& piece,
                                                std::uint64_t frames_max);
    void settle_numbers(std::uint64_t first, std::uint64_t end);
    void flush_settlement();
    std::uint64_t number_after(std::uint64_t count) const;

    Context& context_;
    Account& account_;
    Subscription& subscription_;
    const bool is_durable_;
    const StoreLink::Append append_;
    const storage::HolderId holder_;
    StoreReader reader_;
    storage::Request::Standing standing_;
    Time asked_at_{};

    std::uint64_t appended_ = 0;
    std::size_t writing_bytes_ = 0;
    std::int64_t bytes_ = 0;

    std::uint64_t read_until_ = 0;
    std::size_t piece_offset_ = 0;
    std::uint64_t piece_frames_ = 0; // Both are of what has been taken of the reader's first.
    bool lacks_memory_ = false;
    std::uint64_t handed_ = 0;
    std::uint64_t handed_until_ = 0;
    std::pmr::map<std::uint64_t, Run> runs_; // By the count of the first.
    // Settlements that come while one is with the store are joined.
    std::pair<std::uint64_t, std::uint64_t> unsent_{};
    unsigned settlements_sent_ = 0;
};

} // namespace trunkline::dataplane
