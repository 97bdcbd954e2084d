#pragma once

// Tells the sanitizers what they cannot see for themselves. In other builds all this is empty.

#include <cstddef>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#endif

#ifdef __SANITIZE_THREAD__
// The run-time library has no header for these.
extern "C" {
void AnnotateIgnoreWritesBegin(const char* file, int line);
void AnnotateIgnoreWritesEnd(const char* file, int line);
void AnnotateBenignRaceSized(const char* file, int line, const volatile void* start,
                             std::size_t size, const char* reason);
}
#endif

namespace trunkline::sanitizers {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool checks_addresses = true;

/// Makes any use of the memory an error. This outlasts munmap().
inline void poison(const void* start, std::size_t size) {
    __asan_poison_memory_region(start, size);
}
inline void unpoison(const void* start, std::size_t size) {
    __asan_unpoison_memory_region(start, size);
}

/// It is no leak if this object, and what it points to, is still there when the process ends.
inline void allow_at_exit(const void* object) {
    __lsan_ignore_object(object);
}
#else
inline constexpr bool checks_addresses = false;

inline void poison(const void* /*start*/, std::size_t /*size*/) {}
inline void unpoison(const void* /*start*/, std::size_t /*size*/) {}
inline void allow_at_exit(const void* /*object*/) {}
#endif

// Neither of these orders one thread after another, so they hide no race on other memory.
#ifdef __SANITIZE_THREAD__
/// What this thread reads and writes in the scope is not checked for races.
struct UncheckedScope {
    UncheckedScope() { AnnotateIgnoreWritesBegin(__FILE__, __LINE__); }
    UncheckedScope(const UncheckedScope&) = delete;
    ~UncheckedScope() { AnnotateIgnoreWritesEnd(__FILE__, __LINE__); }
};

inline void ignore_races_on(const void* start, std::size_t size) {
    AnnotateBenignRaceSized(__FILE__, __LINE__, start, size, "");
}
#else
struct [[maybe_unused]] UncheckedScope {};

inline void ignore_races_on(const void* /*start*/, std::size_t /*size*/) {}
#endif

} // namespace trunkline::sanitizers
