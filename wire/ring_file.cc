#include "wire/ring_file.hh"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <system_error>

namespace trunkline::wire {
namespace {

constexpr std::size_t cursors_bytes = RingFile::ring_bytes_min;

[[noreturn]] void fail_to_share(int error) {
    throw std::system_error(error, std::generic_category(), "cannot share memory");
}

void map_over(std::byte* address, std::size_t size, int fd, std::size_t offset) {
    if (::mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
               static_cast<off_t>(offset)) == MAP_FAILED) {
        fail_to_share(errno);
    }
}

} // namespace

RingFile RingFile::create(std::size_t ring_bytes) {
    ring_bytes = std::bit_ceil(std::max(ring_bytes, ring_bytes_min));
    Descriptor file(::memfd_create("trunkline-rings", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file || ::ftruncate(file.get(), static_cast<off_t>(cursors_bytes + 2 * ring_bytes)) != 0 ||
        ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        fail_to_share(errno);
    }
    return {std::move(file), ring_bytes};
}

RingFile::RingFile(Descriptor file, std::size_t ring_bytes)
    : file_(std::move(file)), ring_bytes_(ring_bytes), cursors_(cursors_bytes) {
    if (!std::has_single_bit(ring_bytes) || ring_bytes < ring_bytes_min) {
        fail_to_share(EINVAL);
    }
    map_over(cursors_.data(), cursors_bytes, fd(), 0);
}

Mapping RingFile::map(Way way) const {
    const std::size_t offset = cursors_bytes + static_cast<std::size_t>(way) * ring_bytes_;
    Mapping ring(2 * ring_bytes_);
    map_over(ring.data(), ring_bytes_, fd(), offset);
    map_over(ring.data() + ring_bytes_, ring_bytes_, fd(), offset);
    return ring;
}

void RingFile::discard(const Mapping& ring) const {
    ::madvise(ring.data(), ring_bytes_, MADV_REMOVE);
}

} // namespace trunkline::wire
