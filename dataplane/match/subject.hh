#pragma once

#include "base/memory/buffer.hh"
#include "wire/frame.hh"

namespace trunkline::dataplane::selector {

/// A frame as filters see it. It owns nothing.
struct Subject {
    wire::Frame frame;
    /// For a frame in a chain: the buffers after the one that holds its head.
    const Buffer* rest = nullptr;

    /// Calls `visit(bytes)` for each part of the body until it returns false.
    template <typename Visit>
    void for_each_body_part(Visit visit) const {
        std::size_t first_bytes = frame.body_bytes();
        for (const Buffer* part = rest; part != nullptr; part = part->next.get()) {
            first_bytes -= part->size;
        }
        bool wants_more = visit(frame.body().first(first_bytes));
        for (const Buffer* part = rest; wants_more && part != nullptr; part = part->next.get()) {
            wants_more = visit(part->bytes());
        }
    }
};

} // namespace trunkline::dataplane::selector
