#pragma once

#include "wire/bundle.hh"
#include "wire/client_protocol.hh"
#include "wire/wildcard.hh"

#include <memory_resource>

namespace trunkline::dataplane {

/// Frames that a destination will not get, and how many of them each of its interests wanted.
class Losses {
public:
    explicit Losses(std::pmr::memory_resource* memory) : entries_(memory) {}
    /// A copy would go to the allocator.
    Losses(Losses&&) = default;
    Losses& operator=(Losses&&) = default;

    /// It leaves `frames` alone, since several interests can want one frame.
    void blame(std::uint64_t whom, std::uint64_t count, wire::GapCause cause);
    void blame(const wire::Digests& topic, std::uint64_t count, wire::GapCause cause) {
        for (const std::uint64_t whom : topic) {
            blame(whom, count, cause);
        }
    }
    void add(const Losses& more);
    /// For losses that all have one cause.
    void set_cause(wire::GapCause cause);
    /// Leaves none here.
    Losses take();

    Bytes bytes() const { return std::as_bytes(std::span(entries_)); }

    std::uint64_t frames = 0;
    std::uint64_t interests_version = 0; // The newest by which any of them was chosen.

private:
    std::pmr::vector<wire::Loss> entries_; // By whom, and then by cause.
};

} // namespace trunkline::dataplane
