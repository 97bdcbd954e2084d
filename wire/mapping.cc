#include "wire/mapping.hh"

#include <sys/mman.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace trunkline::wire {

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
    ::munmap(data(), size());
}

void Mapping::prefer_huge_pages() const {
    ::madvise(data(), size(), MADV_HUGEPAGE);
}

} // namespace trunkline::wire
