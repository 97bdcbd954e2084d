#pragma once

#include "dataplane/port.hh"

#include <sys/uio.h>

#include <list>

namespace trunkline::gateway::tunnel {

/// What has arrived for a socket that had no room. Its memory stays close to its bytes: a few of
/// them must not keep a whole bundle alive, so only large slices are held, and the rest copied.
class Backlog {
public:
    explicit Backlog(std::pmr::memory_resource* memory) : slices_(memory) {}

    bool empty() const { return slices_.empty(); }
    void push(Slice slice, dataplane::TenantQuota& quota);

    /// Fills the start of `parts` with the oldest bytes, and returns that start.
    std::span<const iovec> front(std::span<iovec> parts) const;
    void pop(std::size_t bytes);
    void clear() { slices_.clear(); }

private:
    std::pmr::list<Slice> slices_;
    bool is_last_ours_ = false; // So it may be added to.
};

} // namespace trunkline::gateway::tunnel
