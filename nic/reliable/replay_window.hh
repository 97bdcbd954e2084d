#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace trunkline::nic::reliable {

/// Which of the latest packet numbers have arrived (RFC 6479). An older one is taken to have.
class ReplayWindow {
public:
    /// How far a packet can be overtaken and still be taken.
    static constexpr std::uint64_t numbers = 8192 - 64;

    /// One more than the highest number that arrived.
    std::uint64_t number_end() const { return end_; }

    bool is_fresh(std::uint64_t number) const {
        return number >= end_ ||
               (end_ - number <= numbers && (words_[index_of(number)] & bit_of(number)) == 0);
    }

    /// The number must be fresh.
    void add(std::uint64_t number) {
        if (number >= end_) {
            const std::uint64_t first_unused = (end_ + word_bits - 1) / word_bits;
            const std::uint64_t last = std::min(number / word_bits, first_unused + words_.size());
            for (std::uint64_t word = first_unused; word <= last; ++word) {
                words_[word % words_.size()] = 0;
            }
            end_ = number + 1;
        }
        words_[index_of(number)] |= bit_of(number);
    }

private:
    static constexpr std::uint64_t word_bits = 64;

    static std::uint64_t bit_of(std::uint64_t number) {
        return std::uint64_t{1} << number % word_bits;
    }
    std::size_t index_of(std::uint64_t number) const { return number / word_bits % words_.size(); }

    std::uint64_t end_ = 0;
    std::array<std::uint64_t, numbers / word_bits + 1> words_{};
};

} // namespace trunkline::nic::reliable
