#pragma once

#include "dataplane/core/context.hh"

#include <list>

namespace trunkline::dataplane {

class Subscriber;

/// What a subscription hands its client.
struct Delivery {
    /// Whole frames. If `slice.buffer` is a chain, one frame, which goes on in the rest of it.
    struct Frames {
        wire::Slice slice;
        std::size_t bytes;
    };
    /// The subscription is in force. The text lasts until the client's job returns.
    struct Confirmed {
        std::string_view unconfirmed_gateways;
    };

    std::uint32_t subscription;
    std::variant<Frames, Gap, Confirmed> item;
};

/// One subscription's queue. It shares batches with everyone else, and picks its own frames out of
/// them as the client reads.
class Subscription {
public:
    Subscription(Context& context, Subscriber& owner, const notice::Subscribed& terms);

    SubscriptionKey key() const { return terms_.key; }
    std::string_view topic() const { return terms_.topic.view(); }
    wire::Scope scope() const { return scope_; }
    bool wants_adverts() const { return terms_.wants_adverts; }
    bool wants_any(const Batch& batch) const;

    /// True if it chose to wait and is too far behind for more.
    bool holds_back();
    bool is_slowing() const { return is_slowing_; }

    /// The buffer memory that its queue keeps in use.
    std::size_t behind_bytes() const { return behind_bytes_; }

    void push(const Batch& batch);
    void push(const Gap& gap);
    void confirm(std::string_view unconfirmed);
    std::optional<Delivery> pop();
    void shed_oldest();
    void discard_all();

    Subscriber& subscriber;
    std::uint64_t last_search = 0;
    ListHook has_news;

private:
    struct Unread {
        Batch batch;
        std::size_t offset = 0;
    };
    using Queue = std::pmr::list<std::variant<Unread, Gap>>;

    bool wants(const wire::Frame& frame) const {
        return frame.topic() == topic() && terms_.shard.takes(frame);
    }
    bool wants_all(const Batch& batch) const {
        return batch.has_one_topic && terms_.shard.takes_all();
    }
    bool is_full() const { return behind_bytes_ >= context_.behind_bytes_max; }
    std::uint32_t count_frames(const Unread& unread) const;
    std::optional<Delivery::Frames> take_frames(Unread& unread);
    void insert_gap(Queue::iterator before, const Gap& gap);
    Queue::iterator erase(Queue::iterator entry);

    Context& context_;
    notice::Subscribed terms_;
    wire::Scope scope_;
    Queue queue_;
    std::size_t behind_bytes_ = 0;
    std::size_t gaps_queued_ = 0;
    bool is_slowing_ = false;
    bool confirmation_is_due_ = false;
    std::pmr::string unconfirmed_;
};

} // namespace trunkline::dataplane
