#pragma once

#include "wire/bytes.hh"

namespace trunkline::wire {

/// Zeroed, page-aligned memory that costs nothing until it is touched, and then comes from the
/// NUMA node of the core that touched it. This is how a worker gets all its memory in advance.
class Mapping {
public:
    /// Throws std::system_error.
    explicit Mapping(std::size_t size);
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping();

    /// Asks for transparent huge pages: fewer TLB misses, but memory is taken 2 MiB at a time.
    void prefer_huge_pages() const;

    std::byte* data() const { return bytes_.data(); }
    std::size_t size() const { return bytes_.size(); }

private:
    MutableBytes bytes_;
};

} // namespace trunkline::wire
