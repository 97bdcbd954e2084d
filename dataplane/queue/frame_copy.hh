#pragma once

#include "dataplane/match/subject.hh"
#include "dataplane/runtime/accounts.hh"
#include "dataplane/runtime/batch.hh"
#include "wire/properties.hh"

#include <list>

namespace trunkline::dataplane {

/// A frame with another head, yet to be written. The source must leave room for that: see
/// wire::queued_head_bytes_max.
struct FrameCopy {
    explicit FrameCopy(const selector::Subject& of);
    FrameCopy(const Buffer& buffer, std::size_t offset)
        : FrameCopy({wire::Frame(buffer.data + offset), buffer.next.get()}) {}

    std::size_t head_bytes() const;
    std::size_t size() const { return head_bytes() + source.frame.body_bytes(); }
    /// To a buffer of just its size, or to a chain.
    void write(MutableBytes first, Buffer* rest = nullptr) const;

    selector::Subject source;
    wire::FrameFields fields;
    std::span<const wire::Property> added; // Ahead of its own properties.
    Bytes deal;
    bool is_replayed;
};

/// Packs frames into batches, whose buffers grow while frames keep coming.
class BatchWriter {
public:
    explicit BatchWriter(std::pmr::memory_resource* memory) : batches_(memory) {}

    /// False if memory is short. With `is_urgent` the tenant's share is not asked.
    bool add(const FrameCopy& frame, TenantQuota& quota, bool is_urgent = false);
    /// Room for a frame that fits one batch, or none.
    MutableBytes extend(std::size_t size, TenantQuota& quota, bool is_urgent);
    /// All that it has been given, for the caller to take.
    std::pmr::list<Batch>& batches();
    bool empty() const { return !open_ && batches_.empty(); }

private:
    std::pmr::list<Batch> batches_;
    BufferRef open_;
    std::size_t last_size_ = 0;
};

} // namespace trunkline::dataplane
