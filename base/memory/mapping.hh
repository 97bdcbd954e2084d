#pragma once

#include "base/bytes.hh"

#include <utility>

namespace trunkline {

/// Zeroed, page-aligned memory that costs nothing until it is touched, and then comes from the
/// NUMA node of the core that touched it. This is how a worker gets all its memory in advance.
class Mapping {
public:
    /// Throws std::system_error.
    explicit Mapping(std::size_t size);
    Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
    Mapping& operator=(Mapping&&) = delete;
    ~Mapping();

    /// Puts the pages of `other`, which has the same size, at these addresses, in one step.
    void replace_with(Mapping other);

    /// Asks for transparent huge pages: fewer TLB misses, but memory is taken 2 MiB at a time.
    void prefer_huge_pages() const;
    /// Gives the whole pages in that part back to the kernel. Private ones then read as zeros.
    void discard(std::size_t offset, std::size_t size) const;

    std::byte* data() const { return bytes_.data(); }
    std::size_t size() const { return bytes_.size(); }

private:
    MutableBytes bytes_;
};

} // namespace trunkline
