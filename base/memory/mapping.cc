#include "base/memory/mapping.hh"

#include "base/os/descriptor.hh"

#include <sys/mman.h>

#include <string>
#include <unistd.h>

namespace trunkline {

Mapping::Mapping(std::size_t size) {
    void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require_success(start != MAP_FAILED,
                    "cannot reserve " + std::to_string(size) + " bytes of memory");
    bytes_ = {static_cast<std::byte*>(start), size};
}

Mapping::~Mapping() {
    if (!bytes_.empty()) {
        ::munmap(data(), size());
    }
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the addresses hold.
void Mapping::replace_with(Mapping other) {
    require_success(::mremap(other.data(), size(), size(), MREMAP_MAYMOVE | MREMAP_FIXED, data()) !=
                        MAP_FAILED,
                    "cannot move memory");
    other.bytes_ = {};
}

void Mapping::prefer_huge_pages() const {
    ::madvise(data(), size(), MADV_HUGEPAGE);
}

void Mapping::discard(std::size_t offset, std::size_t size) const {
    static const auto page = static_cast<std::size_t>(::getpagesize());
    const std::size_t begin = (offset + page - 1) / page * page;
    if (const std::size_t end = (offset + size) / page * page; begin < end) {
        ::madvise(data() + begin, end - begin, MADV_DONTNEED);
    }
}

} // namespace trunkline
