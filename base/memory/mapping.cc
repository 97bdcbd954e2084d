#include "base/memory/mapping.hh"

#include <sys/mman.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace trunkline {

Mapping::Mapping(std::size_t size) {
    void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
        throw std::system_error(errno, std::generic_category(),
                                "cannot reserve " + std::to_string(size) + " bytes of memory");
    }
    bytes_ = {static_cast<std::byte*>(start), size};
}

Mapping::~Mapping() {
    if (!bytes_.empty()) {
        ::munmap(data(), size());
    }
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the addresses hold.
void Mapping::replace_with(Mapping other) {
    if (::mremap(other.data(), size(), size(), MREMAP_MAYMOVE | MREMAP_FIXED, data()) ==
        MAP_FAILED) {
        throw std::system_error(errno, std::generic_category(), "cannot move memory");
    }
    other.bytes_ = {};
}

void Mapping::prefer_huge_pages() const {
    ::madvise(data(), size(), MADV_HUGEPAGE);
}

} // namespace trunkline
