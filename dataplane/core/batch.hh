#pragma once

#include "wire/buffer_pool.hh"
#include "wire/frame.hh"
#include "wire/topic.hh"

namespace trunkline::dataplane {

/// Frames that move together inside a gateway: whole frames side by side in one buffer, or one
/// frame in a chain of buffers. It never changes once it is made, so all who want it share it.
struct Batch {
    wire::BufferRef buffer;
    std::uint32_t frames = 0;
    std::uint32_t body_bytes = 0;
    bool has_one_topic = true; // Then one look-up serves the whole batch.
    bool can_expire = false;
    bool is_traced = false;

    /// A batch from another gateway can hold frames meant for others on the way. Those of a
    /// narrower scope than this are not for our subscribers.
    wire::Scope scope_min = wire::Scope::gateway;

    /// Checks and counts the frames. Nothing, if there are none or they are malformed.
    static std::optional<Batch> of(wire::BufferRef buffer);

    bool is_chain() const { return buffer->next != nullptr; }
    wire::Frame first() const { return wire::Frame(buffer->data); }
    std::size_t memory_bytes() const { return wire::chain_capacity(buffer.get()); }

    /// Calls `visit(frame, offset)` until it returns false.
    template <typename Visit>
    void for_each(Visit visit, std::size_t offset = 0) const {
        while (offset < buffer->size) {
            const wire::Frame frame(buffer->data + offset);
            if (!visit(frame, offset)) {
                return;
            }
            offset += frame.size();
        }
    }

    struct Share {
        std::uint32_t frames = 0;
        std::size_t bytes = 0;
    };

    template <typename Wanted>
    Share count(Wanted wanted) const {
        Share share;
        for_each([&](const wire::Frame& frame, std::size_t) {
            if (wanted(frame)) {
                ++share.frames;
                share.bytes += frame.size();
            }
            return true;
        });
        return share;
    }

    /// The wanted frames, of which count() found `share`. Short of memory it is the whole batch,
    /// which is safe because every reader filters again.
    template <typename Wanted>
    Batch narrow(Wanted wanted, Share share, wire::BufferPool& pool) const {
        wire::BufferRef copy = share.frames < frames ? pool.allocate(share.bytes) : nullptr;
        if (!copy) {
            return *this;
        }
        for_each([&](const wire::Frame& frame, std::size_t offset) {
            if (wanted(frame)) {
                store(copy->extend(frame.size()).data(),
                      buffer->bytes().subspan(offset, frame.size()));
            }
            return true;
        });
        return *of(std::move(copy));
    }
};

} // namespace trunkline::dataplane
