// Preloaded into a gateway, this counts calls to the allocator in the file $ALLOCATION_COUNTS:
// first those of worker threads, then those of all others.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace {

std::atomic<std::uint64_t>* counts = nullptr;

[[gnu::constructor]] void map_counts() {
    if (const char* path = std::getenv("ALLOCATION_COUNTS")) {
        counts = static_cast<std::atomic<std::uint64_t>*>(::mmap(nullptr, 2 * sizeof *counts,
                                                                 PROT_READ | PROT_WRITE, MAP_SHARED,
                                                                 ::open(path, O_RDWR), 0));
    }
}

void* counted(void* block) {
    if (counts != nullptr) {
        std::array<char, 16> name{};
        ::prctl(PR_GET_NAME, name.data());
        ++counts[std::string_view(name.data()).starts_with("worker-") ? 0 : 1];
    }
    return block;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* block, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) {
    return counted(__libc_malloc(size));
}

void* calloc(std::size_t count, std::size_t size) {
    return counted(__libc_calloc(count, size));
}

void* realloc(void* block, std::size_t size) {
    return counted(__libc_realloc(block, size));
}

void* aligned_alloc(std::size_t alignment, std::size_t size) {
    return counted(__libc_memalign(alignment, size));
}

int posix_memalign(void** block, std::size_t alignment, std::size_t size) {
    *block = counted(__libc_memalign(alignment, size));
    return *block != nullptr ? 0 : ENOMEM;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
