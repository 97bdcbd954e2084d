#pragma once

#include "base/memory/buffer_pool.hh"
#include "wire/frame.hh"
#include "wire/topic.hh"

#include <memory_resource>

namespace trunkline::dataplane {

class TenantQuota;

/// A choice among the frames of one batch.
class Picks {
public:
    explicit Picks(std::pmr::memory_resource* memory) : is_picked_(memory) {}

    void reset(std::uint32_t batch_frames) {
        is_picked_.clear();
        batch_frames_ = batch_frames;
        count_ = 0;
    }

    void pick(std::uint32_t first, std::uint32_t count = 1);

    bool has(std::uint32_t index) const { return has_all() || (count_ > 0 && is_picked_[index]); }
    bool has_all() const { return count_ == batch_frames_; }
    std::uint32_t count() const { return count_; }
    std::size_t memory_bytes() const { return is_picked_.capacity() / 8; }

private:
    std::pmr::vector<bool> is_picked_; // Not needed for all or none.
    std::uint32_t batch_frames_ = 0;
    std::uint32_t count_ = 0;
};

/// Frames that move together inside a gateway: whole frames side by side in one buffer, or one
/// frame in a chain of buffers. It never changes once it is made, so all who want it share it.
struct Batch {
    BufferRef buffer;
    std::uint32_t frames = 0;
    std::uint32_t body_bytes = 0;
    bool has_one_topic = true; // Then one look-up serves the whole batch.
    bool can_expire = false;
    bool is_traced = false;

    /// A batch from another gateway can hold frames meant for others on the way. Those of a
    /// narrower scope than this are not for our subscribers.
    wire::Scope scope_min = wire::Scope::gateway;

    /// Checks and counts the frames. Nothing, if there are none or they are malformed.
    static std::optional<Batch> of(BufferRef buffer);

    bool is_chain() const { return buffer->next != nullptr; }
    wire::Frame first() const { return wire::Frame(buffer->data); }
    std::size_t memory_bytes() const { return chain_capacity(buffer.get()); }

    /// Frames side by side that have the same topic.
    struct Span {
        std::string_view topic;
        const std::byte* start;
        std::uint32_t first; // Its first frame's index in the batch.
        std::uint32_t frames;

        /// Calls `visit(frame, index)`.
        template <typename Visit>
        void for_each(Visit visit) const {
            const std::byte* next = start;
            for (std::uint32_t index = first; index < first + frames; ++index) {
                const wire::Frame frame(next);
                visit(frame, index);
                next += frame.size();
            }
        }
    };

    template <typename Visit>
    void for_each(Visit visit) const {
        Span{{}, buffer->data, 0, frames}.for_each(visit);
    }

    template <typename Visit>
    void for_each_span(Visit visit) const {
        Span span{first().topic(), buffer->data, 0, frames};
        if (!has_one_topic) {
            const std::byte* start = buffer->data;
            for_each([&](const wire::Frame& frame, std::uint32_t index) {
                if (!wire::is_same_topic(frame.topic(), span.topic)) {
                    visit(Span{span.topic, span.start, span.first, index - span.first});
                    span = {frame.topic(), start, index, frames - index};
                }
                start += frame.size();
            });
        }
        visit(span);
    }

    std::size_t bytes_of(const Picks& picks) const;

    /// The picked frames, of which there are some. Nothing if memory is short.
    std::optional<Batch> narrow(const Picks& picks, TenantQuota& quota) const;
};

} // namespace trunkline::dataplane
