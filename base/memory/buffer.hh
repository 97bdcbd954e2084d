#pragma once

#include "base/bytes.hh"

#include <boost/smart_ptr/intrusive_ptr.hpp>

namespace trunkline {

struct Buffer;

/// A counted handle. The count is not atomic: all handles to one Buffer stay on one thread.
using BufferRef = boost::intrusive_ptr<Buffer>;

class BufferOwner {
public:
    virtual void reclaim(Buffer& buffer) = 0;

protected:
    ~BufferOwner() = default;
};

/// Bytes that are written once and then shared. A frame too large for one buffer is a chain.
struct Buffer {
    std::byte* data;
    std::uint32_t size;
    std::uint32_t capacity;
    std::uint32_t references;
    BufferOwner* owner;
    BufferRef next;

    Bytes bytes() const { return {data, size}; }
    std::size_t room() const { return capacity - size; }

    /// Adds `count` bytes, at most room(), for the caller to fill.
    MutableBytes extend(std::size_t count) {
        const MutableBytes added(data + size, count);
        size += static_cast<std::uint32_t>(count);
        return added;
    }
};

inline void intrusive_ptr_add_ref(Buffer* buffer) {
    ++buffer->references;
}

void reclaim_chain(Buffer* head);

inline void intrusive_ptr_release(Buffer* buffer) {
    if (--buffer->references == 0) {
        reclaim_chain(buffer);
    }
}

/// The memory that holding `head` keeps in use.
inline std::size_t chain_capacity(const Buffer* head) {
    std::size_t total = 0;
    for (; head != nullptr; head = head->next.get()) {
        total += head->capacity;
    }
    return total;
}

inline std::size_t chain_size(const Buffer* head) {
    std::size_t total = 0;
    for (; head != nullptr; head = head->next.get()) {
        total += head->size;
    }
    return total;
}

/// Part of a buffer, kept alive.
struct Slice {
    BufferRef buffer;
    Bytes bytes;

    static Slice whole(BufferRef buffer) {
        const Bytes bytes = buffer ? buffer->bytes() : Bytes{};
        return {std::move(buffer), bytes};
    }
};

} // namespace trunkline
