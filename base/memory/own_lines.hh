#pragma once

#include "base/bytes.hh"

#include <cstdlib>
#include <new>
#include <vector>

namespace trunkline {

/// Two lines, because processors fetch them in pairs.
inline constexpr std::size_t spacing_bytes = 2 * cache_line_bytes;

/// Memory that shares no cache line with any other, for what one worker writes. Null if there is
/// none; std::free() returns it.
inline void* allocate_own_lines(std::size_t bytes) {
    return std::aligned_alloc(spacing_bytes, (bytes / spacing_bytes + 1) * spacing_bytes);
}

template <typename T>
struct OwnLinesAllocator {
    using value_type = T;

    T* allocate(std::size_t count) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
        void* memory = allocate_own_lines(count * sizeof(T));
        if (memory == nullptr) {
            throw std::bad_alloc();
        }
        return static_cast<T*>(memory);
    }
    void deallocate(T* memory, std::size_t /*count*/) { std::free(static_cast<void*>(memory)); }

    bool operator==(const OwnLinesAllocator&) const = default;
};

template <typename T>
using OwnLinesVector = std::vector<T, OwnLinesAllocator<T>>;

} // namespace trunkline
