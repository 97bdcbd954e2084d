#include "nic/dpdk/memif_regions.hh"

#include <rte_config.h>

#include <unistd.h>

#include <filesystem>

namespace trunkline::nic::dpdk {
namespace {

// By the protocol, a client's first region starts with its rings, which are all of one size. Each
// has two cache lines that start with the cookie, and then a power of two of descriptors.
constexpr std::uint32_t ring_cookie = 0x3e31f20;
constexpr off_t ring_header_bytes = 2 * RTE_CACHE_LINE_SIZE;
constexpr off_t ring_descriptor_bytes = 16;
constexpr off_t ring_descriptors_max = 1 << 14;

bool has_ring_at(int fd, off_t offset) {
    std::uint32_t word = 0;
    return ::pread(fd, &word, sizeof word, offset) == sizeof word && word == ring_cookie;
}

unsigned count_rings(int fd) {
    for (off_t descriptors = 1; descriptors <= ring_descriptors_max; descriptors *= 2) {
        const off_t ring_bytes = ring_header_bytes + descriptors * ring_descriptor_bytes;
        unsigned rings = 0;
        while (has_ring_at(fd, rings * ring_bytes)) {
            ++rings;
        }
        if (rings != 1) {
            return rings;
        }
    }
    return 1;
}

} // namespace

std::optional<std::vector<unsigned>> rings_in_memif_regions() {
    std::vector<unsigned> counts;
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
         entry.increment(error)) {
        std::error_code ignored;
        const std::string file = std::filesystem::read_symlink(*entry, ignored);
        // The name keeps out a local client's shared memory, which holds whatever it likes.
        if (file.starts_with("/memfd:memif")) {
            counts.push_back(count_rings(std::stoi(entry->path().filename())));
        }
    }
    return error ? std::nullopt : std::optional(counts);
}

} // namespace trunkline::nic::dpdk
