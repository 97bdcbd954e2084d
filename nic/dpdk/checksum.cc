#include "nic/dpdk/checksum.hh"

namespace trunkline::nic::dpdk {
namespace {

// The loader picks a clone before ThreadSanitizer has started, and would crash.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
[[gnu::target_clones("avx2", "default")]]
#endif
std::uint64_t sum_in_vectors(Bytes bytes) {
    using Words = std::uint32_t __attribute__((vector_size(32)));
    constexpr std::size_t lanes = sizeof(Words) / sizeof(std::uint32_t);

    // Three operations per vector: whole words are summed with wrap-around, their upper halves
    // exactly, and the lower halves follow from the difference.
    Words wrapped{};
    Words upper{};
    const std::byte* next = bytes.data();
    std::size_t left = bytes.size();
#pragma GCC unroll 4
    for (; left >= sizeof(Words); left -= sizeof(Words), next += sizeof(Words)) {
        Words words;
        std::memcpy(&words, next, sizeof words);
        wrapped += words;
        upper += words >> 16;
    }
    const Words halves = wrapped - (upper << 16) + upper;

    std::uint64_t sum = 0;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
        sum += halves[lane];
    }
    for (; left >= 4; left -= 4, next += 4) {
        sum += load<std::uint32_t>(next);
    }
    if (left >= 2) {
        sum += load<std::uint16_t>(next);
    }
    if (left % 2 != 0) {
        sum += std::to_integer<std::uint8_t>(next[left - 1]);
    }
    return sum;
}

} // namespace

std::uint64_t sum_of(Bytes bytes) {
    return sum_in_vectors(bytes);
}

} // namespace trunkline::nic::dpdk
