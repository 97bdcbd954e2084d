#pragma once

#include "base/memory/own_lines.hh"
#include "base/memory/sanitizers.hh"

#if __has_include(<concurrentqueue/moodycamel/concurrentqueue.h>) // Since its version 1.0.4.
#include <concurrentqueue/moodycamel/concurrentqueue.h>
#else
#include <concurrentqueue/concurrentqueue.h>
#endif

#include <list>
#include <memory_resource>

namespace trunkline::dataplane {

/// A lock-free queue from one thread to another. All its space is reserved at the start.
template <typename T>
class Channel {
public:
    static constexpr std::size_t capacity = 512;

    /// Leaves `item` as it was if there is no room.
    bool try_push(T& item) {
        // The queue takes back an emptied slot with a fence, which ThreadSanitizer does not model.
        const sanitizers::UncheckedScope unchecked;
        return queue_.try_enqueue(producer_, std::move(item));
    }
    bool try_pop(T& item) { return queue_.try_dequeue_from_producer(producer_, item); }
    std::size_t depth() const { return queue_.size_approx(); }

private:
    struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
        static void* malloc(std::size_t bytes) { return allocate_own_lines(bytes); }
    };

    moodycamel::ConcurrentQueue<T, Traits> queue_{capacity};
    moodycamel::ProducerToken producer_{queue_};
};

/// The producer's end of a channel. What finds no room waits here, in order, so sending never
/// fails. Every sender has a limit of its own on what it has outstanding, and that bounds the wait.
template <typename T>
class Sender {
public:
    Sender(Channel<T>& channel, std::pmr::memory_resource* memory)
        : channel_(channel), waiting_(memory) {}

    void send(T item) {
        if (waiting_.empty() && channel_.try_push(item)) {
            has_news_ = true;
        } else {
            waiting_.push_back(std::move(item));
        }
    }

    /// Retries what waits. Returns true if the consumer has been given anything since last time.
    bool flush() {
        while (!waiting_.empty() && channel_.try_push(waiting_.front())) {
            waiting_.pop_front();
            has_news_ = true;
        }
        return std::exchange(has_news_, false);
    }

    std::size_t backlog() const { return waiting_.size(); }

private:
    Channel<T>& channel_;
    std::pmr::list<T> waiting_;
    bool has_news_ = false;
};

} // namespace trunkline::dataplane
