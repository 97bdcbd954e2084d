#pragma once

#include "dataplane/runtime/context.hh"

#include <list>

namespace trunkline::dataplane {

class SubscriptionSpool;

/// What a subscription hands its client.
struct Delivery {
    /// Whole frames. If `slice.buffer` is a chain, one frame, which goes on in the rest of it.
    struct Frames {
        Slice slice;
        std::size_t bytes;
        std::uint32_t count;
        bool are_redelivered = false;
    };
    /// The subscription is in force. The text lasts until the client's job returns.
    struct Confirmed {
        std::string_view unconfirmed_gateways;
    };
    /// The subscription is gone.
    struct Refused {
        FixedString<255> reason;
    };
    /// A browser has had all.
    struct Browsed {};

    using Item = std::variant<Frames, Gap, Confirmed, Refused, Browsed>;

    std::uint32_t subscription;
    Item item;
};

/// What one subscription has yet to read, in one tier. It shares batches with everyone else, and
/// takes its own frames out of them as the client reads.
class DeliveryQueue {
public:
    DeliveryQueue(Context& context, Account& account)
        : context_(context), account_(account), queue_(context.memory.nodes()) {}

    /// True if it is as far behind as it may be, or that part of it.
    bool is_full(std::size_t divisor = 1) const;
    /// True if it holds frames while its tenant has no memory to spare.
    bool is_in_the_way() const {
        return behind_bytes_ > 0 && context_.accounts.is_exhausted(account_);
    }

    /// The buffer memory that it keeps in use.
    std::size_t behind_bytes() const { return behind_bytes_; }

    /// Batches that it has been given, and those that it is done with.
    std::uint64_t batches_in() const { return batches_in_; }
    std::uint64_t batches_out() const { return batches_out_; }
    bool has_gap_next() const {
        return !queue_.empty() && std::holds_alternative<Gap>(queue_.front());
    }

    /// A batch may come in several parts, from front to back.
    void push(const Batch& batch, Picks picks);
    void push(const Gap& gap) { insert_gap(queue_.end(), gap); }
    std::optional<Delivery::Item> pop(std::uint64_t frames_max);

    /// Turns the oldest batches into gaps until it is not full.
    void shed_oldest();
    void discard_all();
    bool empty() const { return queue_.empty(); }
    /// Moves the oldest batch or gap to the store.
    void spill_oldest(SubscriptionSpool& spool);

private:
    struct Unread {
        Batch batch;
        Picks picks;
        std::uint32_t frames_left = picks.frames();
        std::uint32_t extent = 0;
        std::uint32_t offset = 0;

        std::size_t own_bytes() const { return sizeof(Queue::value_type) + picks.memory_bytes(); }
    };
    using Queue = std::pmr::list<std::variant<Unread, Gap>>;

    std::optional<Delivery::Frames> take_frames(Unread& unread, std::uint64_t frames_max);
    void insert_gap(Queue::iterator before, const Gap& gap);
    Queue::iterator erase(Queue::iterator entry);

    Context& context_;
    Account& account_;
    Queue queue_;
    std::size_t behind_bytes_ = 0;
    std::size_t behind_frames_ = 0;
    std::uint64_t batches_in_ = 0;
    std::uint64_t batches_out_ = 0;
};

} // namespace trunkline::dataplane
