#pragma once

#include "base/memory/mapping.hh"

#include <utility>

namespace trunkline::gateway::feed {

/// A bounded queue of datagrams, each in one piece. It starts again from its front whenever it is
/// empty, so a feed that keeps up touches only a few warm pages of it.
class Backlog {
public:
    explicit Backlog(std::size_t capacity) : memory_(capacity) {}

    bool is_empty() const { return bytes_ == 0; }
    std::size_t bytes() const { return bytes_; }

    /// False if there is no room.
    bool push(Bytes payload) {
        const std::size_t size = sizeof(Length) + payload.size();
        if (wraps_at_ == 0 && tail_ + size > memory_.size() && size <= head_) {
            wraps_at_ = std::exchange(tail_, 0);
        }
        if (tail_ + size > (wraps_at_ != 0 ? head_ : memory_.size())) {
            return false;
        }
        store(store(memory_.data() + tail_, static_cast<Length>(payload.size())), payload);
        tail_ += size;
        bytes_ += size;
        return true;
    }

    Bytes front() const {
        const std::byte* const start = memory_.data() + head_;
        return {start + sizeof(Length), load<Length>(start)};
    }

    void pop() {
        const std::size_t size = sizeof(Length) + front().size();
        head_ += size;
        bytes_ -= size;
        if (is_empty()) {
            head_ = tail_ = wraps_at_ = 0;
        } else if (head_ == wraps_at_) {
            head_ = wraps_at_ = 0;
        }
    }

private:
    using Length = std::uint16_t;

    Mapping memory_;
    std::size_t head_ = 0;
    std::size_t tail_ = 0;
    std::size_t wraps_at_ = 0; // Where the older part ends, while the tail is before the head.
    std::size_t bytes_ = 0;
};

} // namespace trunkline::gateway::feed
