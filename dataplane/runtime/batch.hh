#pragma once

#include "base/memory/buffer_pool.hh"
#include "wire/frame.hh"
#include "wire/topic.hh"

#include <algorithm>
#include <memory_resource>

namespace trunkline::dataplane {

class TenantQuota;

/// Frames that lie side by side in a batch. One frame in a chain is longer than its first buffer.
struct Stretch {
    std::uint32_t offset = 0;
    std::uint32_t bytes = 0;
    std::uint32_t frames = 0;

    std::uint32_t end() const { return offset + bytes; }
};

/// A choice among the frames of one batch, made from front to back. Its size depends on what is
/// picked and not on the batch, so a subscription that wants few frames costs little.
class Picks {
public:
    struct Extent {
        std::uint32_t begin;
        std::uint32_t end;
    };

    explicit Picks(std::pmr::memory_resource* memory) : earlier_(memory) {}
    /// A copy would go to the allocator.
    Picks(Picks&&) = default;
    Picks& operator=(Picks&&) = default;

    void clear() {
        earlier_.clear();
        last_ = {};
        frames_ = bytes_ = 0;
    }
    /// It lies behind all earlier ones, or else has been picked already.
    void pick(Stretch stretch) {
        if (stretch.offset >= last_.end) {
            append({stretch.offset, stretch.end()});
            frames_ += stretch.frames;
        }
    }
    /// `more` lies behind them all.
    void append(const Picks& more);
    /// All that either has. It does not count frames.
    static Picks either(const Picks& a, const Picks& b);

    bool empty() const { return bytes_ == 0; }
    std::uint32_t frames() const { return frames_; }
    std::uint32_t bytes() const { return bytes_; }
    std::uint32_t end() const { return last_.end; }
    std::size_t extents() const { return empty() ? 0 : earlier_.size() + 1; }
    Extent operator[](std::size_t index) const {
        return index < earlier_.size() ? earlier_[index] : last_;
    }
    bool has(std::uint32_t offset) const {
        const auto found = std::ranges::upper_bound(earlier_, offset, {}, &Extent::end);
        const Extent extent = found != earlier_.end() ? *found : last_;
        return offset >= extent.begin && offset < extent.end;
    }
    std::pmr::memory_resource* memory() const { return earlier_.get_allocator().resource(); }
    std::size_t memory_bytes() const { return earlier_.capacity() * sizeof(Extent); }

private:
    void append(Extent extent) {
        if (extent.begin != last_.end && !empty()) {
            earlier_.push_back(last_);
        }
        last_ = {extent.begin == last_.end ? last_.begin : extent.begin, extent.end};
        bytes_ += extent.end - extent.begin;
    }

    std::pmr::vector<Extent> earlier_;
    Extent last_{};
    std::uint32_t frames_ = 0;
    std::uint32_t bytes_ = 0;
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
    bool is_repeatable = false;
    bool has_retained = false;

    /// Checks and counts the frames. Nothing, if there are none or they are malformed.
    static std::optional<Batch> of(BufferRef buffer);

    bool is_chain() const { return buffer->next != nullptr; }
    wire::Frame first() const { return wire::Frame(buffer->data); }
    std::size_t memory_bytes() const { return chain_capacity(buffer.get()); }

    std::uint32_t bytes() const { return static_cast<std::uint32_t>(chain_size(buffer.get())); }
    wire::Frame frame_at(std::uint32_t offset) const { return wire::Frame(buffer->data + offset); }

    /// Frames side by side that have the same topic.
    struct Span : Stretch {
        std::string_view topic;
    };
    /// The longest that starts there. Past the last frame it has none.
    Span span_at(std::uint32_t offset) const;

    template <typename Visit>
    void for_each_span(Visit visit) const {
        for (Span span = span_at(0); span.frames > 0; span = span_at(span.end())) {
            visit(span);
        }
    }

    /// Calls `visit(frame, stretch)` for each.
    template <typename Visit>
    void for_each_frame(Visit visit) const {
        for (std::uint32_t offset = 0; offset < buffer->size;) {
            const wire::Frame frame = frame_at(offset);
            const Stretch one{offset, static_cast<std::uint32_t>(frame.size()), 1};
            visit(frame, one);
            offset = one.end();
        }
    }

    /// A copy of whole frames, which are not too many for one batch. Nothing if the pool is empty.
    static std::optional<Batch> copy_of(Bytes frames, TenantQuota& quota);

    /// The picked frames, of which there are some. Nothing if memory is short.
    std::optional<Batch> narrow(const Picks& picks, TenantQuota& quota) const;
};

} // namespace trunkline::dataplane
